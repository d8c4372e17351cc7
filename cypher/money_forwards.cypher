// Where did a payment's money go?
// It is taken to leave each account with the very next payments. leftAtPayee is what has not left that account.
// $id (text): The payment's id.
// $source = 'default' (text): The system that the id belongs to.
// $hops = 6 (integer): The most hops beyond the payment, at most 12.
// $days = 30 (number): How far from the payment to look.
// $hub = 2000 (integer): An account with more payments than this is not searched through.
// $limit = 100 (integer): The most rows.
// Bloom: money trail of payment $id
MATCH (start:Transaction {transactionId: $id, source: $source})
WITH reduce(steps = [{hop: 0, payment: start, minor: start.netMinor, worth: 1.0}], hop IN range(1, 12)[..toInteger($hops)] | steps + COLLECT {
  WITH [step IN steps WHERE step.hop = hop - 1 AND size(steps) <= $limit] AS level
  UNWIND level AS step
  WITH level, step.payment AS payment
  MATCH (payment)-[:BENEFITS_TO]->(via:Account) WHERE COUNT { (via)-[:PERFORMS]->() } <= $hub
  WITH DISTINCT via, [step IN level WHERE step.payment.payee = via.accountNumber] AS arrivals
  WITH arrivals, COLLECT {
    MATCH (via)-[:PERFORMS]->(next)
    WHERE next.netMinor > 0 AND coalesce(next.baseCurrency, next.currency, '') = coalesce(start.baseCurrency, start.currency, '')
      AND coalesce(next.payer <> next.payee, true) AND start.date <= next.date <= start.date + duration({days: $days})
    // Money is counted in the first payment's minor units. One of this payment's is worth so many of them.
    WITH next, arrivals, CASE WHEN coalesce(next.currency = start.currency, true) THEN 1.0
      ELSE coalesce(next.rate, 1) / next.minorUnits / coalesce(start.rate, 1) * start.minorUnits END AS worth
    // What had reached the account by then, and how much of this payment no earlier hop has claimed.
    RETURN {
      payment: next, worth: worth,
      arrived: reduce(sum = 0, arrival IN arrivals |
        sum + CASE WHEN [arrival.payment.date, arrival.payment.seq] < [next.date, next.seq] THEN arrival.minor ELSE 0 END),
      room: reduce(room = toInteger(round(next.netMinor * worth)), earlier IN steps |
        room - CASE WHEN earlier.payment = next THEN earlier.minor ELSE 0 END)
    } ORDER BY next.date, next.seq
  } AS candidates
  WITH reduce(taken = {total: 0, steps: []}, candidate IN candidates | head([
    minor IN [CASE WHEN candidate.arrived - taken.total < candidate.room THEN candidate.arrived - taken.total ELSE candidate.room END] |
    CASE WHEN minor > 0 THEN {total: taken.total + minor, steps: taken.steps + candidate {hop: hop, .payment, .worth, minor: minor}}
      ELSE taken END
  ])) AS taken
  UNWIND taken.steps AS onward
  RETURN onward
}) AS found
WITH found, COLLECT {
  UNWIND found AS step WITH step.payment AS payment
  MATCH (payment)-[:BENEFITS_TO]->(via:Account) WHERE COUNT { (via)-[:PERFORMS]->() } > $hub RETURN DISTINCT via.accountNumber
} AS hubs
WITH found, CASE WHEN size(found) > $limit THEN 'More rows exist. ' ELSE '' END
  + CASE WHEN hubs = [] THEN '' ELSE 'Not searched through the hubs' + reduce(s = '', hub IN hubs[..5] | s + ' ' + hub) + '. ' END
  + CASE WHEN any(step IN found WHERE step.hop IN [$hops, 12] AND step.payment.payee IS NOT NULL)
    THEN 'The trail may go on beyond the last hop.' ELSE '' END AS cut
UNWIND CASE WHEN found[..toInteger($limit)] = [] AND cut <> '' THEN [null] ELSE found[..toInteger($limit)] END AS row
WITH found, cut, row, row.payment AS payment
RETURN row.hop AS hop, payment.transactionId AS id, payment.date AS date, payment.payer AS payer,
  coalesce(payment.payee, payment.merchant) AS payee, payment.amount AS amount, payment.currency AS currency,
  round(row.minor / row.worth) / payment.minorUnits AS attributable,
  CASE WHEN payment.payee IS NOT NULL THEN round(reduce(sum = 0, step IN found | sum
    + CASE WHEN step.payment.payee = payment.payee THEN step.minor ELSE 0 END
    - CASE WHEN step.payment.payer = payment.payee AND step.hop > 0 THEN step.minor ELSE 0 END) / row.worth) / payment.minorUnits
  END AS leftAtPayee, nullIf(trim(cut), '') AS cut,
  COLLECT { UNWIND [payment] AS shown MATCH path = (shown)-[:PERFORMS|BENEFITS_TO]-() RETURN path } AS graph
