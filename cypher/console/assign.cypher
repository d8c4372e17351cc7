MATCH (case:Case {caseId: $id})
SET case.assignee = $assignee
RETURN case.caseId AS id
