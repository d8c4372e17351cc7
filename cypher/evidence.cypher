// What was a payment's decision, and which earlier events lay behind it?
// The first row is the payment itself. An allowed payment has no stored evidence: ask ringfence explain.
// $id (text): The payment's id.
// $source = 'default' (text): The system that the id belongs to.
// Bloom: evidence for payment $id
MATCH (payment:Transaction {transactionId: $id, source: $source})
UNWIND [{seq: payment.seq}] + [at IN range(0, size(coalesce(payment.evidenceSeqs, [])) - 1) |
  {seq: payment.evidenceSeqs[at], weight: payment.evidenceWeights[at]}] AS edge
MATCH (event:Event {seq: edge.seq})
RETURN edge.weight AS weight, event.date AS date, event.transactionId AS id, coalesce(event.payer, event.account) AS account,
  coalesce(event.payee, event.merchant, event.value, event.device) AS other, event.amount AS amount, event.score AS score,
  event.action AS action, CASE WHEN event = payment THEN payment.reasons END AS reasons, null AS cut,
  [path = (event)-[:PERFORMS|BENEFITS_TO|MADE_WITH|ABOUT|SESSION_OF|SESSION_USES_DEVICE|USES_IP]-() | path] AS graph
