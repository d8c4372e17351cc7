// As before any label or outcome. The writer's own statements then apply those that are left.
MATCH (node) WHERE elementId(node) IN $nodes AND (node:Transaction OR node.fraud IS NOT NULL) AND NOT node:Ring|Label
CALL (node) {
  MATCH (node)-[:BENEFITS_TO]->(payee) WHERE node.fraud
  SET payee.fraudsReceived = payee.fraudsReceived - 1
}
CALL (node) {
  MATCH (node:Transaction)
  SET node.netMinor = node.amountMinor, node.status = null
  WITH node
  MATCH (node)<-[tie:ABOUT]-(about:Label|Outcome)
  SET about:Waiting
  DELETE tie
}
REMOVE node.fraud, node.fraudType, node.confirmedWithRing
RETURN labels(node) AS labels, coalesce(node.transactionId, node.sessionId, node.accountNumber) AS id, node.source AS source
