// Runs in the transaction that marked them. An account's case rests as merged while rings have all of its alerts.
MATCH (case:Changed)
REMOVE case:Changed
WITH case, COLLECT {
  MATCH (event)-[:TRIGGERED]->(case) WHERE case.kind <> 'account' OR NOT EXISTS {
    MATCH (event)-[:PART_OF]->(ring:Ring) WHERE ring.status = 'active' OR ring.fraud IS NOT NULL
  }
  RETURN event
} AS events
WITH case, events, COLLECT {
  UNWIND [event IN events WHERE event:Transaction] AS payment
  WITH coalesce(payment.baseCurrency, payment.currency) AS currency, payment.unrated IS NULL AS rated, count(*) AS count,
    sum(payment.netMinor * coalesce(payment.rate, 1) / payment.minorUnits) AS amount
  RETURN {currency: currency, amount: round(amount, 4)} ORDER BY amount > 0 DESC, rated DESC, count DESC, currency LIMIT 1
}[0] AS money
SET case.moneyAtRisk = money.amount, case.currency = money.currency,
  case.riskScore = COLLECT { UNWIND events AS event RETURN max(coalesce(event.score, event.threatRisk)) }[0],
  case.status = CASE WHEN NOT case.status IN ['open', 'merged'] THEN case.status WHEN events = [] THEN 'merged' ELSE 'open' END
