MATCH (case:Case) WHERE case.caseId IN $ids
REMOVE case.reportedAs
