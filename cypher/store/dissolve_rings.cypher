// Its payments and former members stay attached, so that a verdict on it can still be corrected.
UNWIND $rows AS id
MATCH (ring:Ring {ringId: id})-[:SUBJECT_OF]->(case:Case {kind: 'ring'})
SET ring.status = 'dissolved', case.status = CASE case.status WHEN 'open' THEN 'dissolved' ELSE case.status END
WITH ring
MATCH (account)-[membership:MEMBER_OF]->(ring)
CREATE (account)-[former:WAS_MEMBER_OF]->(ring) SET former = properties(membership)
DELETE membership
