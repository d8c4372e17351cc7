// Which cases are there, by the money at risk?
// $status = 'open' (text): open, confirmed, dismissed, merged or dissolved.
// $limit = 50 (integer): The most rows.
// Bloom: cases that are $status
MATCH (case:Case {status: $status})
WITH case ORDER BY coalesce(case.moneyAtRisk, 0) DESC, case.caseId
// Currencies that have no rate follow the commonest one, each on its own.
WITH CASE WHEN case.moneyAtRisk > 0 THEN coalesce(case.currency, '') END AS currency, collect(case) AS alike
ORDER BY currency IS NULL, size(alike) DESC, currency
UNWIND alike AS case
WITH case LIMIT toInteger($limit) + 1
WITH collect(case) AS found
WITH found, CASE WHEN size(found) > $limit THEN 'More rows exist. ' ELSE '' END AS cut
UNWIND found[..toInteger($limit)] AS row
RETURN row.caseId AS case, row.kind AS kind, row.moneyAtRisk AS moneyAtRisk, row.currency AS currency,
  [(subject)-[:SUBJECT_OF]->(row) | coalesce(subject.ringId, subject.accountNumber, subject.transactionId,
    subject.employeeId, subject.value, subject.name)] AS subjects,
  COUNT { ()-[:TRIGGERED]->(row) } AS alerts, row.openedAt AS opened, nullIf(trim(cut), '') AS cut,
  [path = ()-[:SUBJECT_OF]->(row) | path] AS graph
