MATCH (case:Case)
WITH case, [case.status, toString(coalesce(case.moneyAtRisk, 0)), toString(COUNT { ()-[:TRIGGERED|SUBJECT_OF]->(case) }),
  coalesce([(ring:Ring)-[:SUBJECT_OF]->(case) WHERE case.kind = 'ring' | toString(ring.payments)][0], '')] AS state
WHERE case.reportedAs IS NULL OR case.reportedAs <> state
RETURN case.caseId AS id, state ORDER BY coalesce(case.moneyAtRisk, 0) DESC LIMIT $limit
