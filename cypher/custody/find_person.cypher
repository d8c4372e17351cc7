// Their accounts but the joint ones, and the cards, devices and contact details that nobody else has used.
MATCH (person:<label> {<key>: $id})
WITH person, COLLECT {
  MATCH (person)-[:HAS_ACCOUNT]->{0,1}(account:Account)
  RETURN {account: account, others: [
    (other)-[:HAS_ACCOUNT]->(account)
    WHERE other <> person AND NOT other.customerId STARTS WITH $anonymous AND NOT other.customerId IN $leaving | other.customerId
  ]}
} AS held
WITH held, [own IN held WHERE own.others = [] | own.account] AS accounts
RETURN [account IN accounts | account.accountNumber] AS accounts,
  [own IN held WHERE own.others <> [] | own.account.accountNumber] AS joint,
  reduce(others = [], own IN held | others + own.others) AS others,
  COLLECT {
    UNWIND accounts AS account
    MATCH (account)-[:USES]->(credential)
    WHERE NOT EXISTS { MATCH (other)-[:USES]->(credential) WHERE NOT other IN accounts }
    RETURN DISTINCT {labels: labels(credential), properties: properties(credential)}
  } AS credentials
