// A report that names the bank, or a look-alike of its domain, opens a case.
UNWIND $rows AS id
MATCH (:ThreatName {key: id})-[:NAMES]->(report)
MERGE (case:Case {caseId: 'C-' + id})
ON CREATE SET case.kind = 'brand', case.status = 'open', case.openedAt = datetime()
SET report:Alert
MERGE (report)-[:SUBJECT_OF]->(case)
MERGE (report)-[:TRIGGERED]->(case)
