// An employee's alerts gather in one case, which a new one opens again.
UNWIND $rows AS row
MATCH (event:<label> {<key>: row.id, source: row.source}) WHERE NOT event:Alert
SET event:Alert
WITH event WHERE event:StaffSession
MATCH (event)-[:SESSION_OF]->(employee)
MERGE (case:Case {caseId: 'C-staff-' + employee.employeeId})
ON CREATE SET case.kind = 'staff', case.openedAt = datetime()
SET case.status = 'open'
MERGE (employee)-[:SUBJECT_OF]->(case)
CREATE (event)-[:TRIGGERED]->(case)
