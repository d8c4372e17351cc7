// riskScore is the highest score of the last week. The others follow the latest payment or session.
UNWIND $rows AS row
MATCH (entity:<label> {<key>: row.id})
FOREACH (_ IN CASE WHEN entity.ratedAt > row.date THEN [] ELSE [1] END |
  SET entity += row.latest, entity.ratedAt = row.date)
SET entity.graphRisk = coalesce(entity.graphRisk, row.latest.graphRisk)
WITH entity, row
WHERE entity.riskScore IS NULL OR row.date > entity.riskAt + duration('P7D')
   OR (row.score >= entity.riskScore AND row.date >= entity.riskAt - duration('P7D'))
SET entity.riskScore = row.score, entity.riskAt = row.date
