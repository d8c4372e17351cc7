// Nodes and relationships are updated in place, so that saved scenes, notes and tags survive.
UNWIND $rows AS row
// An import may have been taken back since the search began.
WITH row WHERE any(kept IN row.payments WHERE EXISTS { (:Event {seq: kept.seq}) })
MERGE (ring:Ring {ringId: row.id})
ON CREATE SET ring.foundAt = datetime()
SET ring += row.properties
MERGE (case:Case {caseId: 'C-' + row.id})
ON CREATE SET case.status = 'open', case.kind = 'ring', case.openedAt = datetime()
SET case.status = CASE case.status WHEN 'dissolved' THEN 'open' ELSE case.status END,
  case.moneyAtRisk = ring.moneyInside, case.currency = ring.currency, case.riskScore = ring.riskScore
MERGE (ring)-[:SUBJECT_OF]->(case)
WITH ring, case, row
CALL (ring, row) {
  MATCH (account)-[old:MEMBER_OF|WAS_MEMBER_OF]->(ring)
  WHERE old:WAS_MEMBER_OF OR NOT account.accountNumber IN [member IN row.members | member.account]
  DELETE old
}
CALL (ring, case, row) {
  MATCH (payment:Transaction)-[old:PART_OF]->(ring) WHERE NOT payment.seq IN [kept IN row.payments | kept.seq]
  OPTIONAL MATCH (payment)-[alert:TRIGGERED]->(case)
  DELETE old, alert
}
CALL (ring, row) {
  UNWIND row.members AS member
  MATCH (account:Account {accountNumber: member.account})
  MERGE (account)-[membership:MEMBER_OF]->(ring)
  SET membership += member.properties
}
CALL (ring, case, row) {
  UNWIND row.payments AS kept
  MATCH (payment:Event {seq: kept.seq})
  MERGE (payment)-[part:PART_OF]->(ring)
  SET part.suspicion = kept.suspicion
  WITH payment WHERE payment:Alert
  MERGE (payment)-[:TRIGGERED]->(case)
}
