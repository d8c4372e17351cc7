// How did a ring's money move, payment by payment?
// score is from the time of the payment, and suspicion (0 to 1) is with hindsight.
// $ring (text): The ring's id. One that has merged leads to its heir.
// $limit = 200 (integer): The most rows.
// Bloom: payments of ring $ring
MATCH (:Ring {ringId: $ring})-[:MERGED_INTO*0..50]->(ring:Ring) WHERE ring.status <> 'merged'
MATCH (payment:Transaction)-[part:PART_OF]->(ring)
WITH payment, part ORDER BY payment.date, payment.seq LIMIT toInteger($limit) + 1
WITH collect({payment: payment, suspicion: part.suspicion}) AS found
WITH found, CASE WHEN size(found) > $limit THEN 'More rows exist. ' ELSE '' END AS cut
UNWIND found[..toInteger($limit)] AS row
WITH row, row.payment AS payment, cut
RETURN payment.date AS date, payment.transactionId AS id, payment.payer AS payer, payment.payee AS payee,
  payment.amount AS amount, payment.currency AS currency, payment.score AS score, payment.action AS action,
  row.suspicion AS suspicion, nullIf(trim(cut), '') AS cut,
  COLLECT { UNWIND [payment] AS shown MATCH path = (shown)-[:PERFORMS|BENEFITS_TO]-() RETURN path } AS graph
