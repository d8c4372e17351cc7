// Who shares a device, IP address, card, phone, email or address with an account?
// Accounts that share the most, and the rarest, come first.
// $account (text): The account number.
// $hub = 20 (integer): What more accounts than this share, such as a carrier's IP address, is no evidence.
// $limit = 50 (integer): The most rows.
// Bloom: accounts sharing details with $account
MATCH (account:Account {accountNumber: $account})
WITH account, COLLECT { MATCH (account)-[:USES]->(credential) RETURN credential LIMIT 500 } AS credentials
WITH account, COLLECT {
  UNWIND credentials AS credential
  WITH credential, COUNT { (credential)<-[:USES]-() } AS holders WHERE holders <= $hub
  MATCH path = (account)-[:USES]->(credential)<-[:USES]-(other:Account)
  WITH other, sum(1.0 / (holders - 1)) AS weight, collect(path) AS paths, collect(labels(credential)[0] + ' '
    + coalesce(credential.cardToken, credential.deviceId, credential.ipAddress, credential.phoneNumber, credential.address)) AS shared
  RETURN {other: other, weight: weight, shared: shared, paths: paths} ORDER BY weight DESC, other.accountNumber
} AS found, [credential IN credentials WHERE COUNT { (credential)<-[:USES]-() } > $hub |
  coalesce(credential.cardToken, credential.deviceId, credential.ipAddress, credential.phoneNumber, credential.address)] AS hubs
WITH found, CASE WHEN size(found) > $limit THEN 'More rows exist. ' ELSE '' END
  + CASE WHEN hubs = [] THEN '' ELSE 'Not searched through the hubs' + reduce(s = '', hub IN hubs[..5] | s + ' ' + hub) + '. ' END
  + CASE WHEN COUNT { (account)-[:USES]->() } > 500 THEN 'Only 500 of its details were searched.' ELSE '' END AS cut
UNWIND CASE WHEN found[..toInteger($limit)] = [] AND cut <> '' THEN [null] ELSE found[..toInteger($limit)] END AS row
RETURN row.other.accountNumber AS account, row.shared AS shared, row.weight AS weight, row.other.riskScore AS riskScore,
  row.other.fraud AS fraud, nullIf(trim(cut), '') AS cut, row.paths AS graph
