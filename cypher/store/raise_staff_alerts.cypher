// An employee's alerts gather in one case, which a new one opens again.
UNWIND $rows AS row
MATCH (event:StaffSession {sessionId: row.id, source: row.source}) WHERE NOT event:Alert
SET event:Alert
WITH event
MATCH (event)-[:SESSION_OF]->(employee)
MERGE (case:Case {caseId: 'C-staff-' + employee.employeeId})
ON CREATE SET case.kind = 'staff', case.openedAt = datetime()
SET case.status = 'open', case:Changed
MERGE (employee)-[:SUBJECT_OF]->(case)
CREATE (event)-[:TRIGGERED]->(case)
