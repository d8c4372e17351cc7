// Which employees have opened this account, the latest first?
// $account (text): The account's number.
// $limit = 50 (integer): The most rows.
// Bloom: staff who opened $account
MATCH path = (employee:Employee)-[access:ACCESSED]->(:Account {accountNumber: $account})
WITH employee, access, path ORDER BY access.last DESC, employee.employeeId LIMIT toInteger($limit) + 1
WITH collect({employee: employee, access: access, path: path}) AS found
WITH found, CASE WHEN size(found) > $limit THEN 'More rows exist.' END AS cut
UNWIND found[..toInteger($limit)] AS row
RETURN row.employee.employeeId AS employee, row.employee.department AS department, row.access.count AS sessions,
  row.access.first AS first, row.access.last AS last, row.employee.riskScore AS risk, cut AS cut,
  [row.path] AS graph
