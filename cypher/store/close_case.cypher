// A ring's case is closed by the labels of its verdict.
MATCH (case:Case {caseId: $id}) WHERE case.kind <> 'ring'
SET case.status = CASE WHEN $fraud THEN 'confirmed' ELSE 'dismissed' END, case.closedBy = $author, case.closedAt = datetime()
