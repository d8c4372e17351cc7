// With $nodes, only the cases that those nodes are part of, or for a credential those of the accounts that use it.
CALL () {
  MATCH (case:Case) WHERE $nodes IS NULL RETURN case
  UNION
  UNWIND coalesce($nodes, []) AS id
  MATCH (found) WHERE elementId(found) = id
  UNWIND [found] + COLLECT { MATCH (found)-[:USES|HAS_ACCOUNT]-(account:Account) RETURN account LIMIT 200 } AS node
  MATCH (node)-[:MEMBER_OF|WAS_MEMBER_OF|PART_OF]->{0,1}()-[:SUBJECT_OF|TRIGGERED]->{0,1}(case:Case)
  RETURN case
}
WITH case WHERE ($status IS NULL OR case.status = $status) AND ($kind IS NULL OR case.kind = $kind)
  AND ($assignee IS NULL OR coalesce(case.assignee, '') = $assignee)
WITH case ORDER BY coalesce(case.moneyAtRisk, 0) DESC, coalesce(case.riskScore, 0) DESC, case.caseId
// Currencies that have no rate follow the commonest one, each on its own.
WITH CASE WHEN case.moneyAtRisk > 0 THEN coalesce(case.currency, '') END AS currency, collect(case) AS alike
ORDER BY currency IS NULL, size(alike) DESC, currency
UNWIND alike AS case
WITH collect(case) AS found
RETURN size(found) AS total, COLLECT {
  UNWIND found[$offset..$offset + $limit] AS case
  RETURN case {.kind, .status, .currency, .assignee, id: case.caseId, money_at_risk: case.moneyAtRisk, risk: case.riskScore,
    opened: case.openedAt.epochSeconds, alerts: COUNT { ()-[:TRIGGERED]->(case) },
    ring: [(ring:Ring)-[:SUBJECT_OF]->(case) | ring {.shape, .size}][0],
    subject: [(subject)-[:SUBJECT_OF]->(case) | coalesce(subject.ringId, subject.accountNumber, subject.payer,
      subject.employeeId, subject.value, CASE subject.tlp WHEN 'red' THEN 'a TLP:RED report' ELSE subject.name END)][0]} AS row
} AS cases
