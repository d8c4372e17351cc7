// The merged ring and its case stay, with their notes, and point to their heirs.
UNWIND $rows AS row
MATCH (old:Ring {ringId: row[0]})-[:SUBJECT_OF]->(oldCase:Case {kind: 'ring'})
MATCH (heir:Ring {ringId: row[1]})-[:SUBJECT_OF]->(case:Case {kind: 'ring'})
SET old.status = 'merged', oldCase.status = 'merged'
MERGE (old)-[:MERGED_INTO]->(heir)
MERGE (oldCase)-[:MERGED_INTO]->(case)
WITH old, oldCase
UNWIND [old, oldCase] AS node
MATCH (node)<-[tie:MEMBER_OF|WAS_MEMBER_OF|PART_OF|TRIGGERED]-()
DELETE tie
