// Which payments is a caller talking about? Give an account, a phone number or a card's last four digits.
// The closest in amount and date come first.
// $account = null (text): The caller's account number.
// $phone = null (text): The caller's phone number, as the bank stores it.
// $lastFour = null (text): The last four digits of the caller's card.
// $amount = null (number): Roughly how much, in the payment's currency or the base currency.
// $tolerance = 0.25 (number): How far off that may be, as a share.
// $date = null (time): Roughly when.
// $days = 7 (number): How far off that may be.
// $limit = 20 (integer): The most rows.
// Bloom: payments made by $account
WITH COLLECT {
  MATCH (payer:Account {accountNumber: $account}) RETURN payer
  UNION MATCH (:Phone {phoneNumber: $phone})<-[:USES]-(payer) RETURN payer LIMIT 201
  UNION MATCH (:Card {lastFour: $lastFour})<-[:USES]-(payer) RETURN payer LIMIT 201
} AS named
WITH named, [payer IN named WHERE coalesce(payer.accountNumber = $account, true)
  AND ($phone IS NULL OR EXISTS { (payer)-[:USES]->(:Phone {phoneNumber: $phone}) })
  AND ($lastFour IS NULL OR EXISTS { (payer)-[:USES]->(card:Card) WHERE card.lastFour = $lastFour })] AS payers
WITH COLLECT {
  UNWIND payers AS payer
  CALL (payer) { MATCH (payer)-[:PERFORMS]->(payment) RETURN payment LIMIT 5000 }
  WITH payment, CASE WHEN abs(payment.baseAmount - $amount) < abs(payment.amount - $amount)
      THEN abs(payment.baseAmount - $amount) ELSE abs(payment.amount - $amount) END / $amount AS amountOff,
    abs(payment.date.epochSeconds - datetime($date).epochSeconds) / 86400.0 AS daysOff
  WHERE coalesce(amountOff <= $tolerance, true) AND coalesce(daysOff <= $days, true)
  RETURN payment ORDER BY coalesce(amountOff, 0) + coalesce(daysOff, 0) / 30, payment.date DESC LIMIT toInteger($limit) + 1
} AS found, size(named) > 200 OR any(payer IN payers WHERE COUNT { (payer)-[:PERFORMS]->() } > 5000) AS crowded
WITH found, CASE WHEN size(found) > $limit THEN 'More rows exist. ' ELSE '' END
  + CASE WHEN crowded THEN 'Too many accounts or payments to search all. ' ELSE '' END
  + CASE WHEN coalesce($account, $phone, $lastFour) IS NULL THEN 'Give account, phone or lastFour.' ELSE '' END AS cut
UNWIND CASE WHEN found[..toInteger($limit)] = [] AND cut <> '' THEN [null] ELSE found[..toInteger($limit)] END AS row
RETURN row.transactionId AS id, row.date AS date, row.payer AS payer, coalesce(row.payee, row.merchant) AS payee,
  row.amount AS amount, row.currency AS currency, row.status AS status, row.score AS score, row.source AS source,
  nullIf(trim(cut), '') AS cut,
  COLLECT { UNWIND [row] AS shown MATCH path = (shown)-[:PERFORMS|BENEFITS_TO]-() RETURN path } AS graph
