// Where did a payment's money come from?
// It is taken to have come with each account's latest receipts. ownFunds is what those do not account for.
// $id (text): The payment's id.
// $source = 'default' (text): The system that the id belongs to.
// $hops = 6 (integer): The most hops beyond the payment, at most 12.
// $days = 30 (number): How far from the payment to look.
// $hub = 2000 (integer): An account with more payments than this is not searched through.
// $limit = 100 (integer): The most rows.
// Bloom: source of payment $id
MATCH (start:Transaction {transactionId: $id, source: $source})
WITH start, [{hop: 0, payment: start, minor: start.netMinor}] AS steps
WITH start, reduce(trail = {steps: steps, hubs: []}, hop IN range(1, 12)[..toInteger($hops)] | head(COLLECT {
  UNWIND [step IN trail.steps WHERE step.hop = hop - 1 AND size(trail.steps) <= $limit] AS step
  WITH step, step.payment AS payment
  MATCH (via:Account)-[:PERFORMS]->(payment)
  WITH via, collect(step) AS arrivals, COUNT { (via)<-[:BENEFITS_TO]-() } > $hub AS isHub
  WITH via, isHub, reduce(taken = [], next IN COLLECT {
    WITH * WHERE NOT isHub
    MATCH (via)<-[:BENEFITS_TO]-(next)
    WHERE next.netMinor > 0 AND coalesce(next.currency, '') = coalesce(start.currency, '')
      AND coalesce(next.payer <> next.payee, true) AND start.date - duration({days: $days}) <= next.date <= start.date
    RETURN next ORDER BY next.date DESC, next.seq DESC
  } | taken + [minor IN [reduce(least = next.netMinor
      - reduce(sum = 0, step IN [s IN trail.steps WHERE s.payment = next] | sum + step.minor),
    available IN [reduce(sum = 0, step IN [s IN arrivals WHERE [s.payment.date, s.payment.seq] > [next.date, next.seq]] | sum + step.minor)
      - reduce(sum = 0, step IN taken | sum + step.minor)] | CASE WHEN available < least THEN available ELSE least END)]
    WHERE minor > 0 | {hop: hop, payment: next, minor: minor}]) AS taken
  WITH collect(taken) AS lists, collect(CASE WHEN isHub THEN via.accountNumber END) AS hubs
  RETURN {steps: reduce(steps = trail.steps, taken IN lists | steps + taken), hubs: trail.hubs + hubs}
})) AS trail
WITH trail, trail.steps AS found
WITH found, CASE WHEN size(found) > $limit THEN 'More rows exist. ' ELSE '' END
  + CASE WHEN trail.hubs = [] THEN '' ELSE 'Not searched through the hubs' + reduce(s = '', hub IN trail.hubs[..5] | s + ' ' + hub) + '. ' END
  + CASE WHEN any(step IN found WHERE step.hop IN [$hops, 12] AND step.payment.payer IS NOT NULL)
    THEN 'The trail may go on beyond the last hop.' ELSE '' END AS cut
UNWIND CASE WHEN found = [] AND cut <> '' THEN [null] ELSE found[..toInteger($limit)] END AS row
WITH found, cut, row, row.payment AS payment
RETURN row.hop AS hop, payment.transactionId AS id, payment.date AS date, payment.payer AS payer,
  coalesce(payment.payee, payment.merchant) AS payee, payment.amount AS amount, payment.currency AS currency,
  row.minor / payment.minorUnits AS attributable,
  CASE WHEN payment.payer IS NOT NULL THEN reduce(sum = 0, step IN found | sum
    + CASE WHEN step.payment.payer = payment.payer THEN step.minor ELSE 0 END
    - CASE WHEN step.payment.payee = payment.payer AND step.hop > 0 THEN step.minor ELSE 0 END) / payment.minorUnits
  END AS ownFunds, nullIf(trim(cut), '') AS cut,
  COLLECT { UNWIND [payment] AS shown MATCH path = (shown)-[:PERFORMS|BENEFITS_TO]-() RETURN path } AS graph
