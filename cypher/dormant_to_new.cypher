// Which long-silent accounts have paid newly opened ones?
// With no opening date, an account is as old as its first payment.
// $dormantDays = 90 (number): The payer's silence before the payment.
// $newDays = 30 (number): The payee's greatest age.
// $days = 7 (number): The length of the period.
// $until = null (time): The end of the period. By default, the newest payment.
// $hub = 2000 (integer): An account with more payments than this counts as neither dormant nor, unless its opening date says so, new.
// $limit = 50 (integer): The most rows.
// Bloom: accounts silent for $dormantDays days paying new ones
WITH coalesce(datetime($until), head(COLLECT {
  MATCH (newest:Transaction) WHERE newest.date IS NOT NULL RETURN newest.date ORDER BY newest.date DESC LIMIT 1
})) AS until
WITH until, until - duration({days: $days}) AS since
MATCH (payer:Account)-[paid:PAID]->(payee:Account) WHERE since <= paid.first <= until AND payer <> payee
WITH payer, payee, paid.first AS date, paid.first - duration({days: $newDays}) AS young,
  paid.first - duration({days: $dormantDays}) AS silent
WHERE coalesce(payee.openedAt >= young, true) AND COUNT { (payer)-[:PERFORMS]->() } <= $hub
  AND NOT EXISTS { (payer)-[:PERFORMS]->(other) WHERE silent < other.date < date }
WITH payer, payee, date, young, silent, coalesce(head(COLLECT {
  MATCH (payer)-[:PERFORMS]->(other) WHERE other.date <= silent RETURN max(other.date)
}), payer.openedAt) AS lastActive
WHERE lastActive <= silent AND (payee.openedAt IS NOT NULL OR (COUNT { (payee)--() } <= $hub
  AND NOT EXISTS { (payee)-[:PERFORMS|BENEFITS_TO]-(other) WHERE other.date < young }))
MATCH (payer)-[:PERFORMS]->(payment {date: date, payee: payee.accountNumber}) WHERE payment.netMinor > 0
WITH payment, payee, lastActive ORDER BY payment.amount DESC LIMIT toInteger($limit) + 1
WITH collect({payment: payment, opened: payee.openedAt, lastActive: lastActive}) AS found
WITH found, CASE WHEN size(found) > $limit THEN 'More rows exist. ' ELSE '' END AS cut
UNWIND CASE WHEN found[..toInteger($limit)] = [] AND cut <> '' THEN [null] ELSE found[..toInteger($limit)] END AS row
WITH row, row.payment AS payment, cut
RETURN payment.transactionId AS id, payment.date AS date, payment.payer AS payer,
  duration.inDays(row.lastActive, payment.date).days AS silentDays, payment.payee AS payee, row.opened AS payeeOpened,
  payment.amount AS amount, payment.currency AS currency, nullIf(trim(cut), '') AS cut,
  COLLECT { UNWIND [payment] AS shown MATCH path = (shown)-[:PERFORMS|BENEFITS_TO]-() RETURN path } AS graph
