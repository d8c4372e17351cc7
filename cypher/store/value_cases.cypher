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
  WITH payment.currency AS currency, sum(payment.netMinor) / max(payment.minorUnits) AS amount
  RETURN {currency: currency, amount: amount} ORDER BY amount DESC LIMIT 1
}[0] AS money
SET case.moneyAtRisk = money.amount, case.currency = money.currency,
  case.riskScore = COLLECT { UNWIND events AS event RETURN max(coalesce(event.score, event.threatRisk)) }[0],
  case.status = CASE WHEN NOT case.status IN ['open', 'merged'] THEN case.status WHEN events = [] THEN 'merged' ELSE 'open' END
