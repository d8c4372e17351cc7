// Which accounts suddenly collect from many new payers?
// A landlord or a shop has more earlier payers than new ones, and is left out.
// $least = 5 (integer): The fewest new payers.
// $days = 7 (number): The length of the period.
// $until = null (time): The end of the period. By default, the newest payment.
// $limit = 50 (integer): The most rows.
// Bloom: collectors with at least $least new payers
WITH coalesce(datetime($until), head(COLLECT {
  MATCH (newest:Transaction) WHERE newest.date IS NOT NULL RETURN newest.date ORDER BY newest.date DESC LIMIT 1
})) AS until
WITH until, until - duration({days: $days}) AS since
MATCH (other:Account)-[paid:PAID]->(account:Account) WHERE since <= paid.first <= until AND account <> other
WITH account, since, until, collect(DISTINCT other) AS others WHERE size(others) >= $least
WITH account, since, until, others, COUNT { MATCH (other:Account)-[paid:PAID]->(account:Account) WHERE paid.first < since } AS earlier
WHERE size(others) > earlier
ORDER BY size(others) DESC, account.accountNumber LIMIT toInteger($limit) + 1
WITH collect({account: account, others: others, earlier: earlier, since: since, until: until}) AS found
WITH found, CASE WHEN size(found) > $limit THEN 'More rows exist. ' ELSE '' END AS cut
UNWIND CASE WHEN found[..toInteger($limit)] = [] AND cut <> '' THEN [null] ELSE found[..toInteger($limit)] END AS row
WITH row, row.account AS account, cut + CASE WHEN size(row.others) > 200 THEN 'Totals cover 200 payers.' ELSE '' END AS cut
WITH row, account, cut, COLLECT {
  UNWIND row.others[..200] AS other
  MATCH (other)-[:PERFORMS]->(payment) WHERE payment.payee = account.accountNumber WITH payment
  WHERE row.since <= payment.date <= row.until AND payment.netMinor > 0 RETURN payment
} AS payments
RETURN account.accountNumber AS account, size(row.others) AS newPayers, row.earlier AS earlierPayers,
  COLLECT {
    UNWIND payments AS payment
    WITH payment.currency AS currency, payment.minorUnits AS units, sum(payment.netMinor) AS minor
    RETURN {amount: minor / units, currency: currency}
  } AS totals, account.riskScore AS riskScore, nullIf(trim(cut), '') AS cut,
  COLLECT { UNWIND payments[..30] AS shown MATCH path = (shown)-[:PERFORMS|BENEFITS_TO]-() RETURN path } AS graph
