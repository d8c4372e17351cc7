UNWIND $rows AS row
MATCH (ring:Ring {ringId: row.ring})-[:SUBJECT_OF]->(case:Case {kind: 'ring'})
SET ring.fraud = row.fraud, case.status = CASE WHEN row.fraud THEN 'confirmed' ELSE 'dismissed' END,
  case.closedBy = row.author, case.closedAt = row.date
