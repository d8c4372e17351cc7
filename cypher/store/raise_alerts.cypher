// An account's alerts gather in one case, until that is judged. Those of a ring's payments go to the ring's case too.
UNWIND $rows AS row
MATCH (event:<label> {<key>: row.id, source: row.source})
WHERE NOT EXISTS { (event)-[:TRIGGERED]->(:Case {kind: 'account'}) }
SET event:Alert
FOREACH (case IN [(event)-[:PART_OF]->(:Ring)-[:SUBJECT_OF]->(ofRing:Case) | ofRing] | MERGE (event)-[:TRIGGERED]->(case))
WITH coalesce(event.payer, event.account, event.payee) AS id, collect(event) AS events, min(event.seq) AS first
MATCH (account:Account {accountNumber: id})
WITH account, events, first,
  [(account)-[:SUBJECT_OF]->(own:Case {kind: 'account'}) WHERE own.status IN ['open', 'merged'] | own.caseId][0] AS known
MERGE (case:Case {caseId: coalesce(known, 'C-A' + toString(first))})
ON CREATE SET case.kind = 'account', case.status = 'open', case.openedAt = datetime()
SET case:Changed
MERGE (account)-[:SUBJECT_OF]->(case)
FOREACH (event IN events | CREATE (event)-[:TRIGGERED]->(case))
