// One ACCESSED relationship for each employee and account or system.
UNWIND $rows AS row
MATCH (employee:Employee {employeeId: row.employee}), (target:<label> {<key>: row.id})
MERGE (employee)-[access:ACCESSED]->(target)
SET access += {
  count: coalesce(access.count, 0) + row.count,
  first: CASE WHEN access.first < <moment row.first> THEN access.first ELSE <moment row.first> END,
  last: CASE WHEN access.last > <moment row.last> THEN access.last ELSE <moment row.last> END
}
