MERGE (case:Case {caseId: $caseId})
ON CREATE SET case.status = 'open', case.kind = 'victim_report', case.openedAt = datetime(), case.openedBy = $author
WITH case
MATCH (payment:Event) WHERE payment.seq IN $seqs
MERGE (payment)-[:SUBJECT_OF]->(case)
WITH DISTINCT case
MATCH (payment:Transaction)-[:SUBJECT_OF]->(case)
WITH case, payment.currency AS currency, payment.minorUnits AS units, sum(payment.netMinor) AS minor
ORDER BY minor DESC LIMIT 1
SET case.moneyAtRisk = minor / units, case.currency = currency
