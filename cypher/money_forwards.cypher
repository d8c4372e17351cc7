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
WITH reduce(steps = [{hop: 0, payment: start, minor: start.netMinor}], hop IN range(1, 12)[..toInteger($hops)] | steps + COLLECT {
  WITH [step IN steps WHERE step.hop = hop - 1 AND size(steps) <= $limit] AS level
  UNWIND level AS step
  WITH level, step.payment AS payment
  MATCH (payment)-[:BENEFITS_TO]->(via:Account) WHERE COUNT { (via)-[:PERFORMS]->() } <= $hub
  WITH DISTINCT via, [step IN level WHERE step.payment.payee = via.accountNumber] AS arrivals
  WITH arrivals, COLLECT {
    MATCH (via)-[:PERFORMS]->(next)
    WHERE next.netMinor > 0 AND coalesce(next.currency, '') = coalesce(start.currency, '')
      AND coalesce(next.payer <> next.payee, true) AND start.date <= next.date <= start.date + duration({days: $days})
    // What had reached the account by then, and how much of this payment no earlier hop has claimed.
    RETURN {
      payment: next,
      arrived: reduce(sum = 0, arrival IN arrivals |
        sum + CASE WHEN [arrival.payment.date, arrival.payment.seq] < [next.date, next.seq] THEN arrival.minor ELSE 0 END),
      room: reduce(room = next.netMinor, earlier IN steps | room - CASE WHEN earlier.payment = next THEN earlier.minor ELSE 0 END)
    } ORDER BY next.date, next.seq
  } AS candidates
  WITH reduce(taken = {total: 0, steps: []}, candidate IN candidates | head([
    minor IN [CASE WHEN candidate.arrived - taken.total < candidate.room THEN candidate.arrived - taken.total ELSE candidate.room END] |
    CASE WHEN minor > 0 THEN {total: taken.total + minor, steps: taken.steps + {hop: hop, payment: candidate.payment, minor: minor}}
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
  row.minor / payment.minorUnits AS attributable,
  CASE WHEN payment.payee IS NOT NULL THEN reduce(sum = 0, step IN found | sum
    + CASE WHEN step.payment.payee = payment.payee THEN step.minor ELSE 0 END
    - CASE WHEN step.payment.payer = payment.payee AND step.hop > 0 THEN step.minor ELSE 0 END) / payment.minorUnits
  END AS leftAtPayee, nullIf(trim(cut), '') AS cut,
  COLLECT { UNWIND [payment] AS shown MATCH path = (shown)-[:PERFORMS|BENEFITS_TO]-() RETURN path } AS graph
