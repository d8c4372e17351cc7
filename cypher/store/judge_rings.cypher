// A cleared ring dissolves and a confirmed one stands, even if it is too old for the ring search to look at again.
UNWIND $rows AS row
MATCH (ring:Ring {ringId: row.ring})-[:SUBJECT_OF]->(case:Case {kind: 'ring'}) WHERE ring.status <> 'merged'
SET ring.fraud = row.fraud, ring.status = CASE WHEN row.fraud THEN 'active' ELSE 'dissolved' END,
  case.status = CASE WHEN row.fraud THEN 'confirmed' ELSE 'dismissed' END, case.closedBy = row.author, case.closedAt = row.date
WITH ring, CASE WHEN row.fraud THEN 'MEMBER_OF' ELSE 'WAS_MEMBER_OF' END AS wanted
MATCH (account)-[old:MEMBER_OF|WAS_MEMBER_OF]->(ring) WHERE type(old) <> wanted
CREATE (account)-[new:$(wanted)]->(ring) SET new = properties(old)
DELETE old
