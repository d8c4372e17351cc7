MATCH (employee:Employee)
WITH employee, [(employee)-[:SUBJECT_OF]->(case:Case {status: 'open'}) | case][0] AS case
ORDER BY case IS NULL, coalesce(case.riskScore, employee.riskScore, 0) DESC, employee.employeeId LIMIT $limit
RETURN employee.employeeId AS id, employee.department AS department, employee.role AS role, coalesce(case.riskScore, employee.riskScore) AS risk,
  employee.behaviorRisk AS behavior_risk, employee.graphRisk AS graph_risk, case.caseId AS case_id,
  COUNT { ()-[:TRIGGERED]->(case) } AS alerts
