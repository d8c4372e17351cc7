MERGE (case:Case {caseId: $caseId})
ON CREATE SET case.status = 'open', case.kind = 'victim_report', case.openedAt = datetime(), case.openedBy = $author
WITH case
MATCH (payment:Event) WHERE payment.seq IN $seqs
MERGE (payment)-[:SUBJECT_OF]->(case)
WITH DISTINCT case
MATCH (payment:Transaction)-[:SUBJECT_OF]->(case)
WITH case, coalesce(payment.baseCurrency, payment.currency) AS currency, payment.unrated IS NULL AS rated, count(*) AS count,
  sum(payment.netMinor * coalesce(payment.rate, 1) / payment.minorUnits) AS amount
ORDER BY amount > 0 DESC, rated DESC, count DESC, currency LIMIT 1
SET case.moneyAtRisk = round(amount, 4), case.currency = currency
