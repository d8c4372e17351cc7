// Which of the bank's addresses, devices and accounts does threat intelligence match now?
// $limit = 50 (integer): The most rows.
// Bloom: threat matches
MATCH (indicator:Indicator)-[match:MATCHES]->(entity) WHERE match.risk > 0
WITH indicator, match, entity ORDER BY match.risk DESC, match.value LIMIT toInteger($limit) + 1
WITH collect([indicator, match, entity]) AS found
WITH found, CASE WHEN size(found) > $limit THEN 'More rows exist.' END AS cut
UNWIND found[..toInteger($limit)] AS row
WITH row[0] AS indicator, row[1] AS match, row[2] AS entity, cut
RETURN match.kind AS kind, match.value AS value, match.risk AS threatRisk, indicator.category AS category,
  indicator.title AS report, indicator.source AS source, indicator.tlp AS tlp,
  COLLECT { MATCH (indicator)-[:INDICATES]->(threat) RETURN DISTINCT threat.name } AS indicates,
  COUNT { ()-[:USES]->(entity) } AS accounts, cut AS cut,
  [path = (indicator)-[:MENTIONS|INDICATES]-() | path] + [path = (indicator)-[:MATCHES]->(entity) | path]
    + [path = ()-[:USES]->(entity) | path][..25] AS graph
