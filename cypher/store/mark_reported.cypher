UNWIND $rows AS row
MATCH (case:Case {caseId: row.id})
SET case.reportedAs = row.state
