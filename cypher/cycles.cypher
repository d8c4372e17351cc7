// Does money that leaves an account come back to it?
// Each hop is later than the one before, within a few days of it, and no larger, but for 2% in a change of currency.
// $account (text): The account number.
// $hops = 6 (integer): The longest cycle, at most 12.
// $maxLoss = 0.2 (number): The share that one hop may lose. null turns the amount check off.
// $gapDays = 5 (number): The longest wait between two hops.
// $days = 30 (number): The length of the period.
// $until = null (time): The end of the period. By default, the newest payment.
// $hub = 500 (integer): An account with more payments than this is not searched through.
// $limit = 50 (integer): The most rows.
// Bloom: cycles through $account
WITH coalesce(datetime($until), head(COLLECT {
  MATCH (newest:Transaction) WHERE newest.date IS NOT NULL RETURN newest.date ORDER BY newest.date DESC LIMIT 1
})) AS until
WITH until, until - duration({days: $days}) AS since
MATCH (start:Account {accountNumber: $account})
WITH start, until, COLLECT {
  MATCH (start)-[:PERFORMS]->(first) WITH first LIMIT 1000
  WITH first WHERE since <= first.date <= until AND first.netMinor > 0 AND first.payee <> first.payer
  RETURN [first] ORDER BY first.netMinor * coalesce(first.rate, 1) / first.minorUnits DESC LIMIT 151
} AS open
WITH start, reduce(search = {open: open, closed: [], hubs: [], crowded: false}, hop IN range(2, 12)[..toInteger($hops) - 1] |
  head(COLLECT {
    WITH search.open[..150] AS trails
    WITH trails, COLLECT {
      UNWIND trails AS trail
      WITH trail, last(trail) AS previous
      MATCH (previous)-[:BENEFITS_TO]->(via:Account) WHERE COUNT { (via)-[:PERFORMS]->() } <= $hub
      MATCH (via)-[:PERFORMS]->(next)
      WHERE previous.date < next.date <= previous.date + duration({days: $gapDays}) AND next.date <= until
        AND next.netMinor > 0 AND next.payee IS NOT NULL AND none(earlier IN trail WHERE earlier.payee = next.payee)
        AND ($maxLoss IS NULL OR CASE WHEN coalesce(next.currency, '') = coalesce(previous.currency, '')
          THEN (1 - $maxLoss) * previous.netMinor <= next.netMinor <= previous.netMinor
          ELSE coalesce(next.baseCurrency, next.currency) = coalesce(previous.baseCurrency, previous.currency)
            AND 1 - $maxLoss <= next.netMinor * coalesce(next.rate, 1) / next.minorUnits
              / (previous.netMinor * coalesce(previous.rate, 1) / previous.minorUnits) <= 1.02 END)
      // Where there are too many trails, those that could have carried the most money go on.
      RETURN trail + next
      ORDER BY reduce(least = 1e18, value IN [leg IN trail + next | leg.netMinor * coalesce(leg.rate, 1) / leg.minorUnits] |
        CASE WHEN value < least THEN value ELSE least END) DESC
    } AS longer
    RETURN {
      open: [trail IN longer WHERE last(trail).payee <> $account],
      closed: search.closed + [trail IN longer WHERE last(trail).payee = $account],
      hubs: search.hubs + COLLECT {
        UNWIND trails AS trail WITH last(trail) AS previous
        MATCH (previous)-[:BENEFITS_TO]->(via:Account)
        WHERE COUNT { (via)-[:PERFORMS]->() } > $hub AND NOT via.accountNumber IN search.hubs
        RETURN DISTINCT via.accountNumber
      },
      crowded: search.crowded OR size(search.open) > 150
    }
  })
) AS search
WITH start, search, COLLECT { UNWIND search.closed AS trail RETURN trail
  ORDER BY trail[0].netMinor * coalesce(trail[0].rate, 1) / trail[0].minorUnits DESC } AS found
WITH found, CASE WHEN size(found) > $limit THEN 'More rows exist. ' ELSE '' END
  + CASE WHEN search.hubs = [] THEN '' ELSE 'Not searched through the hubs' + reduce(s = '', hub IN search.hubs[..5] | s + ' ' + hub) + '. ' END
  + CASE WHEN search.crowded OR COUNT { (start)-[:PERFORMS]->() } > 1000
    THEN 'Too many trails to follow all: shorten the period.' ELSE '' END AS cut
UNWIND CASE WHEN found[..toInteger($limit)] = [] AND cut <> '' THEN [null] ELSE found[..toInteger($limit)] END AS row
RETURN size(row) AS hops, [payment IN row | payment.payer] AS accounts, row[0].amount AS sent, last(row).amount AS returned,
  row[0].currency AS currency, last(row).currency AS returnedIn, row[0].date AS started, last(row).date AS ended,
  [payment IN row | payment.transactionId] AS payments, nullIf(trim(cut), '') AS cut,
  COLLECT { UNWIND row AS shown MATCH path = (shown)-[:PERFORMS|BENEFITS_TO]-() RETURN path } AS graph
