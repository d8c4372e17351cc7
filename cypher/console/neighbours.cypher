// A hub's neighbours are some of many, and what over 20 accounts share links nobody.
MATCH (node:<label> {<key>: $id})
CALL (node) {
  MATCH (node)-[tie:PAID]-(other) WITH tie, other LIMIT 2000
  RETURN tie, other ORDER BY tie.last DESC LIMIT $limit
  UNION
  MATCH (node)-[tie:USES]-(other) WITH tie, other LIMIT 200
  WITH tie, other, endNode(tie) AS credential
  WITH tie, other WHERE 1 < COUNT { (credential)<-[:USES]-() } <= 20
  RETURN tie, other LIMIT $limit
}
RETURN labels(other) AS labels, properties(other) AS properties, type(tie) AS type, startNode(tie) = node AS outgoing,
  tie.amount AS amount, nullIf(tie.currency, 'XXX') AS currency, tie.count AS payments
