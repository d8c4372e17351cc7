// The latest label stands, whether it came before the session or after.
UNWIND $rows AS row
MATCH (label:Label {subjectId: row.id}) WHERE label.subject = row.subject AND label.source = row.source
MATCH (session:<label> {<key>: row.id}) WHERE session.source = row.source
MERGE (label)-[:ABOUT]->(session)
WITH session, label ORDER BY label.date, label.seq
WITH session, last(collect(label)) AS label
SET session.fraud = label.fraud, session.fraudType = label.fraudType
