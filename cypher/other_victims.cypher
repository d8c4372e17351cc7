// Who else has lately paid an account for the first time? If it is a scammer's, they are likely victims.
// $account (text): The payee's account number.
// $days = 60 (number): The length of the period.
// $until = null (time): The end of the period. By default, the newest payment.
// $limit = 100 (integer): The most rows.
// Bloom: other victims of $account
WITH coalesce(datetime($until), head(COLLECT {
  MATCH (newest:Transaction) WHERE newest.date IS NOT NULL RETURN newest.date ORDER BY newest.date DESC LIMIT 1
})) AS until
WITH until, until - duration({days: $days}) AS since
MATCH (payee:Account {accountNumber: $account})
WITH payee, COLLECT {
  MATCH path = (payer:Account)-[paid:PAID]->(payee) WITH path, payer, paid LIMIT 5000
  WITH path, payer, paid WHERE since <= paid.first <= until AND payer <> payee AND NOT coalesce(payer.fraud, false)
  RETURN {payer: payer, paid: paid, path: path}
  ORDER BY coalesce(paid.baseCurrency, paid.currency), paid.amount * coalesce(paid.rate, 1) DESC LIMIT toInteger($limit) + 1
} AS found
WITH found, CASE WHEN size(found) > $limit THEN 'More rows exist. ' ELSE '' END
  + CASE WHEN COUNT { (payee)<-[:PAID]-() } > 5000 THEN 'A hub: only 5,000 of its payers were read.' ELSE '' END AS cut
UNWIND CASE WHEN found[..toInteger($limit)] = [] AND cut <> '' THEN [null] ELSE found[..toInteger($limit)] END AS row
RETURN row.payer.accountNumber AS account, row.payer.bank AS bank, row.paid.count AS payments, row.paid.amount AS amount,
  row.paid.currency AS currency, row.paid.first AS first, row.paid.last AS last,
  nullIf(trim(cut), '') AS cut, [row.path] AS graph
