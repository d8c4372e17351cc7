UNWIND $rows AS row
MATCH (account:Account {accountNumber: row.account}), (credential:<label> {<key>: row.id})
MERGE (account)-[uses:USES]->(credential)
SET uses.since = CASE WHEN uses.since < row.date THEN uses.since ELSE row.date END
FOREACH (_ IN CASE WHEN row.lastFour IS NULL THEN [] ELSE [1] END | SET credential.lastFour = row.lastFour)
