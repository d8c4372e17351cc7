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
// Silence from before the first payment on record is no silence.
WITH since, until, head(COLLECT {
  MATCH (oldest:Transaction) WHERE oldest.date IS NOT NULL RETURN oldest.date ORDER BY oldest.date LIMIT 1
}) + duration({days: $dormantDays}) AS earliest
MATCH (payer:Account)-[paid:PAID]->(payee:Account) WHERE since <= paid.first <= until AND paid.first >= earliest AND payer <> payee
WITH payee, collect(paid) AS firsts
WITH payee, firsts, coalesce(payee.openedAt, CASE WHEN COUNT { (payee)--() } <= $hub THEN head(COLLECT {
  MATCH (payee)-[:PERFORMS|BENEFITS_TO]-(any) RETURN min(any.date)
}) END) + duration({days: $newDays}) AS newUntil
UNWIND [paid IN firsts WHERE paid.first <= newUntil] AS paid
WITH startNode(paid) AS payer, payee, paid.first AS date WHERE COUNT { (payer)-[:PERFORMS]->() } <= $hub
WITH payer, payee, date, coalesce(head(COLLECT {
  MATCH (payer)-[:PERFORMS]->(other) WHERE other.date < date RETURN max(other.date)
}), payer.openedAt) AS lastActive
WHERE lastActive + duration({days: $dormantDays}) <= date
MATCH (payer)-[:PERFORMS]->(payment {date: date, payee: payee.accountNumber}) WHERE payment.netMinor > 0
WITH payment, payee, lastActive
  ORDER BY coalesce(payment.baseCurrency, payment.currency), payment.amount * coalesce(payment.rate, 1) DESC LIMIT toInteger($limit) + 1
WITH collect({payment: payment, opened: payee.openedAt, lastActive: lastActive}) AS found
WITH found, CASE WHEN size(found) > $limit THEN 'More rows exist. ' ELSE '' END AS cut
UNWIND CASE WHEN found[..toInteger($limit)] = [] AND cut <> '' THEN [null] ELSE found[..toInteger($limit)] END AS row
WITH row, row.payment AS payment, cut
RETURN payment.transactionId AS id, payment.date AS date, payment.payer AS payer,
  duration.inDays(row.lastActive, payment.date).days AS silentDays, payment.payee AS payee, row.opened AS payeeOpened,
  payment.amount AS amount, payment.currency AS currency, nullIf(trim(cut), '') AS cut,
  COLLECT { UNWIND [payment] AS shown MATCH path = (shown)-[:PERFORMS|BENEFITS_TO]-() RETURN path } AS graph
