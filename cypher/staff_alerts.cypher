// Which staff sessions raised alerts, and why?
// $employee = null (text): One employee, or all.
// $limit = 50 (integer): The most rows.
// Bloom: staff alerts
MATCH (session:StaffSession:Alert) WHERE $employee IS NULL OR session.employee = $employee
WITH session ORDER BY session.score DESC, session.seq LIMIT toInteger($limit) + 1
WITH collect(session) AS found
WITH found, CASE WHEN size(found) > $limit THEN 'More rows exist.' END AS cut
UNWIND found[..toInteger($limit)] AS row
RETURN row.sessionId AS session, row.date AS date, row.employee AS employee, row.department AS department,
  row.score AS score, row.reasons[0] AS reason, row.fraud AS verdict, cut AS cut,
  [path = (row)-[:SESSION_OF|TRIGGERED]->() | path] AS graph
