// One ACCESSED relationship for each employee and account or system.
UNWIND $rows AS row
MATCH (employee:Employee {employeeId: row.employee}), (target:<label> {<key>: row.id})
MERGE (employee)-[access:ACCESSED]->(target)
SET access += {
  count: coalesce(access.count, 0) + row.count,
  first: CASE WHEN access.first < row.first THEN access.first ELSE row.first END,
  last: CASE WHEN access.last > row.last THEN access.last ELSE row.last END
}
