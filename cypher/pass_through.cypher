// Where does one sum pass quickly along a chain of accounts?
// Each hop is the first payment between its two accounts. Only whole chains are listed, of up to 12 hops.
// $least = 3 (integer): The fewest hops.
// $maxLoss = 0.15 (number): The share that one hop may lose.
// $gapHours = 48 (number): The longest wait between two hops.
// $days = 7 (number): The length of the period.
// $until = null (time): The end of the period. By default, the newest payment.
// $hub = 500 (integer): An account with more payees than this is not searched through.
// $limit = 50 (integer): The most rows.
// Bloom: chains of at least $least hops
WITH coalesce(datetime($until), head(COLLECT {
  MATCH (newest:Transaction) WHERE newest.date IS NOT NULL RETURN newest.date ORDER BY newest.date DESC LIMIT 1
})) AS until
WITH until, until - duration({days: $days}) AS since
WITH since, until, duration({hours: $gapHours}) AS gap
CALL (since, until, gap) {
  MATCH (:Account)-[paid:PAID]->(via:Account) WHERE since <= paid.first <= until AND paid.count = 1
  CALL (paid, via, until, gap) {
    WITH * WHERE COUNT { (via)-[:PAID]->() } <= $hub
    MATCH (via)-[next:PAID]->(:Account)
    WHERE paid.first < next.first <= paid.first + gap AND next.first <= until AND next.count = 1
      AND CASE WHEN next.currency = paid.currency THEN (1 - $maxLoss) * paid.amountMinor <= next.amountMinor <= paid.amountMinor
        ELSE coalesce(next.baseCurrency, next.currency) = coalesce(paid.baseCurrency, paid.currency)
          AND 1 - $maxLoss <= next.amount * coalesce(next.rate, 1) / (paid.amount * coalesce(paid.rate, 1)) <= 1.02 END
    RETURN next ORDER BY next.first LIMIT 1
  }
  WITH paid, next LIMIT 5001
  RETURN collect(paid) AS firsts, collect(next) AS nexts
}
WITH firsts, nexts, COLLECT {
  UNWIND [paid IN firsts WHERE NOT paid IN nexts] AS paid
  WITH reduce(chain = [paid], hop IN range(2, 12) | chain + CASE WHEN size(chain) = hop - 1 AND last(chain) IN firsts
    THEN [at IN range(0, size(firsts) - 1) WHERE firsts[at] = last(chain) | nexts[at]] ELSE [] END) AS chain
  WHERE size(chain) >= $least
  RETURN chain ORDER BY size(chain) DESC, coalesce(chain[0].baseCurrency, chain[0].currency),
    chain[0].amount * coalesce(chain[0].rate, 1) DESC
} AS found, COLLECT {
  MATCH (via:Account) WHERE COUNT { (via)-[:PAID]->() } > $hub RETURN via.accountNumber LIMIT 5
} AS hubs
WITH found, CASE WHEN size(found) > $limit THEN 'More rows exist. ' ELSE '' END
  + CASE WHEN hubs = [] THEN '' ELSE 'Not searched through the hubs' + reduce(s = '', hub IN hubs[..5] | s + ' ' + hub) + '. ' END
  + CASE WHEN size(firsts) > 5000 THEN 'Too many hops to join all: shorten the period.' ELSE '' END AS cut
UNWIND CASE WHEN found[..toInteger($limit)] = [] AND cut <> '' THEN [null] ELSE found[..toInteger($limit)] END AS row
RETURN size(row) AS hops, [startNode(row[0]).accountNumber] + [paid IN row | endNode(paid).accountNumber] AS accounts,
  row[0].amount AS sent, last(row).amount AS arrived, row[0].currency AS currency, last(row).currency AS arrivedIn,
  row[0].first AS started, last(row).first AS ended, nullIf(trim(cut), '') AS cut,
  COLLECT { UNWIND row AS leg MATCH path = ()-[leg]->() RETURN path } AS graph
