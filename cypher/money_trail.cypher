// Which accounts could an account's money have reached, and by when?
// It follows account-to-account summaries, in time order. For amounts, follow one payment with money_forwards.
// $account (text): The account number.
// $hops = 3 (integer): The most hops, at most 6.
// $days = 30 (number): The length of the period.
// $until = null (time): The end of the period. By default, the newest payment.
// $hub = 200 (integer): Of an account with more payees than this, only so many are followed.
// $limit = 50 (integer): The most rows.
// Bloom: money trail from $account
WITH coalesce(datetime($until), head(COLLECT {
  MATCH (newest:Transaction) WHERE newest.date IS NOT NULL RETURN newest.date ORDER BY newest.date DESC LIMIT 1
})) AS until
WITH until, until - duration({days: $days}) AS since
MATCH (start:Account {accountNumber: $account})
WITH reduce(reached = [{hop: 0, account: start, at: since}], hop IN range(1, 6)[..toInteger($hops)] | reached + COLLECT {
  WITH [known IN reached | known.account] AS seen
  WITH COLLECT {
    UNWIND [step IN reached WHERE step.hop = hop - 1 AND size(reached) <= $limit + 1] AS step
    WITH step, step.account AS via
    CALL (via) { MATCH (via)-[paid:PAID]->(next) RETURN paid, next LIMIT toInteger($hub) }
    WITH step, paid, next WHERE next:Account AND paid.last >= step.at AND paid.first <= until AND NOT next IN seen
    WITH next, paid, CASE WHEN paid.first > step.at THEN paid.first ELSE step.at END AS at
    RETURN {hop: hop, account: next, at: at, paid: paid} ORDER BY next, at
  } AS ways
  // The earliest way to each account.
  UNWIND [n IN range(0, size(ways) - 1) WHERE n = 0 OR ways[n].account <> ways[n - 1].account | ways[n]] AS way
  RETURN way
  ORDER BY coalesce(way.paid.baseCurrency, way.paid.currency), way.paid.amount * coalesce(way.paid.rate, 1) DESC LIMIT toInteger($limit) + 1
}) AS reached
WITH reached[1..] AS found, COLLECT {
  UNWIND reached AS step WITH step, step.account AS via
  WHERE step.hop < $hops AND COUNT { (via)-[:PAID]->() } > $hub RETURN via.accountNumber
} AS hubs
WITH found, CASE WHEN size(found) > $limit THEN 'More rows exist. ' ELSE '' END
  + CASE WHEN hubs = [] THEN '' ELSE 'Only partly followed from the hubs' + reduce(s = '', hub IN hubs[..5] | s + ' ' + hub) + '. ' END AS cut
UNWIND CASE WHEN found[..toInteger($limit)] = [] AND cut <> '' THEN [null] ELSE found[..toInteger($limit)] END AS row
WITH row, row.paid AS paid, cut
RETURN row.hop AS hop, startNode(paid).accountNumber AS payer, row.account.accountNumber AS payee, paid.count AS payments,
  paid.amount AS amount, paid.currency AS currency, paid.last AS last, row.account.riskScore AS riskScore,
  nullIf(trim(cut), '') AS cut, [path = ()-[paid]->() | path] AS graph
