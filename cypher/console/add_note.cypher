MATCH (case:Case {caseId: $id})
CREATE (:Note {text: $text, author: $author, at: datetime.realtime()})-[:ABOUT]->(case)
RETURN case.caseId AS id
