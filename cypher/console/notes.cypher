// Those of the cases that merged into this one too.
MATCH (:Case {caseId: $id})<-[:MERGED_INTO]-{0,20}(:Case)<-[:ABOUT]-(note:Note)
RETURN toString(note.text) AS text, toString(note.author) AS author, note.at.epochSeconds AS time ORDER BY note.at LIMIT 500
