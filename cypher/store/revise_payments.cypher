// Labels and outcomes are :Waiting until their payment is here, whichever came first.
UNWIND $rows AS id
MATCH (waiting:Waiting {transactionId: id})
MATCH (payment:Transaction {transactionId: id, source: waiting.source})
CREATE (waiting)-[:ABOUT]->(payment)
REMOVE waiting:Waiting
WITH DISTINCT payment
WITH payment, payment.netMinor AS before,
  last(COLLECT { MATCH (payment)<-[:ABOUT]-(label:Label) RETURN label ORDER BY label.date, label.seq }) AS label,
  COLLECT { MATCH (payment)<-[:ABOUT]-(outcome:Outcome) RETURN outcome ORDER BY outcome.date, outcome.seq } AS outcomes
WITH payment, before, label, outcomes, reduce(net = payment.amountMinor, outcome IN outcomes |
  CASE WHEN outcome.status IN ['settled', 'step_up_passed'] THEN net
       WHEN outcome.amount IS NULL THEN 0
       ELSE net - toInteger(round(toFloat(outcome.amount) * payment.minorUnits)) END) AS left
WITH payment, before, label, outcomes, CASE WHEN left > 0 THEN left ELSE 0 END AS net
CALL (payment, label) {
  WITH toInteger(coalesce(label.fraud, false)) - toInteger(coalesce(payment.fraud, false)) AS change WHERE change <> 0
  MATCH (payment)-[:BENEFITS_TO]->(payee)
  SET payee.fraudsReceived = coalesce(payee.fraudsReceived, 0) + change
}
SET payment += {fraud: label.fraud, fraudType: label.fraudType, status: last(outcomes).status, netMinor: net}
WITH payment, before, net WHERE net <> before
MATCH (payer)-[:PERFORMS]->(payment)-[:BENEFITS_TO]->(payee)
WITH payer, payee, coalesce(payment.currency, 'XXX') AS currency, payment.minorUnits AS minorUnits,
  sum(before - net) AS returned, sum(sign(before) - sign(net)) AS undone
MATCH (payer)-[paid:PAID {currency: currency}]->(payee)
SET paid += {
  count: paid.count - undone, amountMinor: paid.amountMinor - returned, amount: (paid.amountMinor - returned) / minorUnits
}
WITH paid WHERE paid.count = 0
DELETE paid
