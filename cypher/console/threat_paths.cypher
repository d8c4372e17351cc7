MATCH (event:Event {seq: $seq})
MATCH (event)-[:PERFORMS|BENEFITS_TO|MADE_WITH|SESSION_OF|USES_IP|SESSION_USES_DEVICE]-()-[:USES]->{0,1}(entity)
WITH DISTINCT entity
MATCH (entity)<-[match:MATCHES]-(indicator)
RETURN match.kind AS kind, match.value AS matched, match.risk AS risk, indicator.value AS indicator,
  indicator.category AS category, indicator.source AS source,
  CASE indicator.tlp WHEN 'red' THEN 'a TLP:RED report' ELSE indicator.title END AS report,
  COLLECT { MATCH (indicator)-[:INDICATES]->(threat) RETURN DISTINCT threat.name LIMIT 3 } AS threats
ORDER BY risk DESC LIMIT 5
