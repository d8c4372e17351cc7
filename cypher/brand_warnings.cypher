// Which reports and posts name the bank, or a look-alike of its domain?
// $limit = 50 (integer): The most rows.
// Bloom: brand warnings
MATCH (report:Report:Alert)
WITH report ORDER BY report.seenAt DESC, report.threatId LIMIT toInteger($limit) + 1
WITH collect(report) AS found
WITH found, CASE WHEN size(found) > $limit THEN 'More rows exist.' END AS cut
UNWIND found[..toInteger($limit)] AS row
RETURN row.seenAt AS date, row.name AS report, row.source AS source, row.intent AS intent, row.warnings AS warnings,
  row.tlp AS tlp, cut AS cut,
  [path = (row)-[:SUBJECT_OF]->() | path] + [path = (row)-[:MENTIONS]->(i WHERE i.imitates IS NOT NULL) | path] AS graph
