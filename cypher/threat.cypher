// What is known of an actor, malware, tool or technique, and who says so?
// $name (text): Its name, an alias, or its ATT&CK or CVE id.
// $limit = 100 (integer): The most rows.
// Bloom: threat named $name
MATCH (threat:Threat)
WHERE toUpper($name) = threat.externalId OR any(alias IN threat.aliases WHERE toLower(alias) = toLower($name))
OPTIONAL MATCH path = (threat)-[tie]-(other) WHERE tie.linkId IS NOT NULL AND NOT tie.revoked
WITH threat, tie, other, path ORDER BY threat.revoked, type(tie), other.name, other.value LIMIT toInteger($limit) + 1
WITH collect({threat: threat, tie: tie, other: other, path: path}) AS found
WITH found, CASE WHEN size(found) > $limit THEN 'More rows exist.' END AS cut
UNWIND found[..toInteger($limit)] AS row
WITH row, startNode(row.tie) AS head, endNode(row.tie) AS tail, cut
RETURN coalesce(head.name, head.value, row.threat.name) AS subject, type(row.tie) AS relation,
  coalesce(tail.name, tail.value) AS object, row.tie.source AS source, row.tie.confidence AS confidence,
  row.tie.tlp AS tlp, cut AS cut,
  [path IN [row.path] WHERE path IS NOT NULL] AS graph
