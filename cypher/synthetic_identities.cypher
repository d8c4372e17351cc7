// Which personal details are shared by several supposedly different customers?
// An IP address or a street address alone is left out, and so is a household: people who all live at one address.
// $least = 3 (integer): The fewest customers. An account with no known customer counts as one.
// $hub = 50 (integer): What more accounts than this share is no evidence.
// $limit = 50 (integer): The most rows.
// Bloom: details shared by at least $least customers
CALL () {
  MATCH (credential:Card|Device|Phone|Email)
  WITH credential, COUNT { (credential)<-[:USES]-() } AS holders WHERE holders >= $least
  WITH credential, holders > $hub AS isHub,
    coalesce(credential.cardToken, credential.deviceId, credential.ipAddress, credential.phoneNumber, credential.address) AS value
  WITH credential, isHub, value, COLLECT { WITH * WHERE NOT isHub MATCH (credential)<-[:USES]-(holder) RETURN holder } AS accounts
  WITH credential, isHub, value, accounts, head(accounts) AS first, COUNT {
    UNWIND accounts AS account RETURN DISTINCT coalesce([(owner)-[:HAS_ACCOUNT]->(account) | owner][0], account)
  } AS customers
  WHERE isHub OR (customers >= $least AND NOT (credential:Device|Card AND EXISTS {
    MATCH (first)-[:USES]->(home:Address) WHERE all(account IN accounts WHERE EXISTS { (account)-[:USES]->(home) })
  }))
  ORDER BY customers DESC, value
  RETURN collect(CASE WHEN NOT isHub THEN {credential: credential, value: value, accounts: accounts, customers: customers} END)
    AS found, collect(CASE WHEN isHub THEN value END) AS hubs
}
WITH found, CASE WHEN size(found) > $limit THEN 'More rows exist. ' ELSE '' END
  + CASE WHEN hubs = [] THEN '' ELSE 'Not searched through the hubs' + reduce(s = '', hub IN hubs[..5] | s + ' ' + hub) + '. ' END AS cut
UNWIND CASE WHEN found[..toInteger($limit)] = [] AND cut <> '' THEN [null] ELSE found[..toInteger($limit)] END AS row
WITH row, row.credential AS credential, cut
RETURN labels(credential)[0] AS kind, row.value AS value, row.customers AS customers,
  [account IN row.accounts | account.accountNumber] AS accounts,
  size([account IN row.accounts WHERE account.fraud]) AS confirmed, nullIf(trim(cut), '') AS cut,
  [path = (credential)<-[:USES]-() | path] AS graph
