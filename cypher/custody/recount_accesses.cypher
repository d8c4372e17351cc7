// The ACCESSED relationships among these nodes, from the staff sessions that are there.
MATCH (employee) WHERE elementId(employee) IN $nodes AND employee:Employee
CALL (employee) {
  MATCH (employee)-[access:ACCESSED]->(target) WHERE elementId(target) IN $nodes
  SET access.count = 0
}
CALL (employee) {
  MATCH (employee)<-[:SESSION_OF]-(session)
  CALL (session) {
    UNWIND session.accounts AS id MATCH (target:Account {accountNumber: id}) RETURN target
    UNION UNWIND session.systems AS id MATCH (target:System {systemId: id}) RETURN target
  }
  WITH target, count(*) AS count, min(session.date) AS first, max(session.date) AS last
  WHERE elementId(target) IN $nodes
  MERGE (employee)-[access:ACCESSED]->(target)
  SET access += {count: count, first: first, last: last}
}
MATCH (employee)-[access:ACCESSED {count: 0}]->()
DELETE access
