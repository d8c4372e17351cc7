UNWIND $rows AS row
MATCH (account:Account {accountNumber: row.account}), (credential:<label> {<key>: row.id})
WITH account, credential, row, <moment row.time> AS date
MERGE (account)-[uses:USES]->(credential)
WITH uses, credential, row, date WHERE uses.since IS NULL OR uses.since > date
SET uses.since = date, credential.lastFour = coalesce(row.lastFour, credential.lastFour)
