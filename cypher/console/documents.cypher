MATCH (report:Report)
WITH report ORDER BY coalesce(report.seenAt, datetime('1970-01-01')) DESC, report.threatId LIMIT $limit
RETURN report.name AS title, report.source AS source, report.seenAt.epochSeconds AS time, report.tlp AS tlp,
  COUNT { (report)-[:MENTIONS]->() } AS mentions, COLLECT {
    MATCH (report)-[:MENTIONS]->(named) WITH named LIMIT 200
    WITH named WHERE named:Indicator AND named.superseded IS NULL AND NOT named.revoked
    RETURN named {.kind, .value, .category, .confidence} LIMIT 5
  } AS indicators
