// riskScore is the highest score of the last week. The others follow the latest payment or session.
WITH duration('P7D') AS week
UNWIND $rows AS row
MATCH (entity:<label> {<key>: row.id})
WITH entity, row, week, <moment row.time> AS date
FOREACH (_ IN CASE WHEN entity.ratedAt > date THEN [] ELSE [1] END | SET entity += row.latest, entity.ratedAt = date)
FOREACH (_ IN CASE WHEN entity.graphRisk IS NULL THEN [1] ELSE [] END | SET entity.graphRisk = row.latest.graphRisk)
WITH entity, row, week, date
WHERE entity.riskScore IS NULL OR date > entity.riskAt + week OR (row.score >= entity.riskScore AND date >= entity.riskAt - week)
SET entity.riskScore = row.score, entity.riskAt = date
