// The PAID relationships among these nodes, from the payments that are there.
MATCH (payer) WHERE elementId(payer) IN $nodes AND payer:Account
CALL (payer) {
  MATCH (payer)-[paid:PAID]->(payee) WHERE elementId(payee) IN $nodes
  SET paid.count = 0
}
CALL (payer) {
  MATCH (payer)-[:PERFORMS]->(payment)-[:BENEFITS_TO]->(payee) WHERE elementId(payee) IN $nodes AND payment.amountMinor > 0
  WITH payee, payment ORDER BY payment.date DESC
  WITH payee, collect(payment {.rate, .baseCurrency})[0] AS valuation,
    coalesce(payment.currency, 'XXX') AS currency, sum(sign(payment.netMinor)) AS count,
    sum(payment.netMinor) AS total, max(payment.minorUnits) AS units, min(payment.date) AS first, max(payment.date) AS last
  MERGE (payer)-[paid:PAID {currency: currency}]->(payee)
  SET paid += {count: count, amountMinor: total, amount: total / units, first: first, last: last}, paid += valuation
}
MATCH (payer)-[paid:PAID {count: 0}]->()
DELETE paid
