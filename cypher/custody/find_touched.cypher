// Whatever these events added to. Some of it they name, with no relationship.
MATCH (event:Event) WHERE event.seq IN $seqs
CALL (event) {
  MATCH (event)--(node) RETURN node
  UNION MATCH (event)-[:PART_OF]->(:Ring)-[:SUBJECT_OF]->(node) RETURN node
  UNION MATCH (event)-[:ABOUT]->(:Transaction)-[:PERFORMS|BENEFITS_TO|TRIGGERED]-(node) RETURN node
  UNION MATCH (node:Customer {customerId: event.customer}) RETURN node
  UNION UNWIND coalesce(event.accounts, [event.account]) AS id MATCH (node:Account {accountNumber: id}) RETURN node
  UNION UNWIND event.systems AS id MATCH (node:System {systemId: id}) RETURN node
}
WITH DISTINCT node WHERE NOT (node:Event AND node.seq IN $seqs)
RETURN elementId(node) AS node, CASE WHEN node:Case THEN node.caseId END AS case
