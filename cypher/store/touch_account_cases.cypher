UNWIND $rows AS id
MATCH (:Ring {ringId: id})<-[:PART_OF]-(:Alert)-[:TRIGGERED]->(case:Case {kind: 'account'})
SET case:Changed
