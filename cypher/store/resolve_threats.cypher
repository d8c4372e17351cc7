// A fact is about whichever threat has one of its names. Two with different ATT&CK or CVE ids are never one.
UNWIND $rows AS row
CALL (row) {
  WITH COLLECT {
    UNWIND row.keys AS key
    MATCH (:ThreatName {key: key})-[:NAMES]->(known)
    WHERE key = row.id OR row.externalId IS NULL OR coalesce(known.externalId, row.externalId) = row.externalId
    WITH known, max(key = row.id AND known.externalId IS NOT NULL) AS itself
    RETURN known ORDER BY itself DESC, known.externalId IS NULL, toLower(known.name) <> toLower(row.name), known.threatId
  } AS known
  MATCH (fact:Event {seq: row.seq})
  MERGE (threat:Threat {threatId: coalesce(known[0].threatId, row.id)})
  CREATE (fact)-[:ABOUT]->(threat)
  FOREACH (key IN row.keys | MERGE (name:ThreatName {key: key}) MERGE (name)-[:NAMES]->(threat))
  WITH threat, [twin IN known[1..] WHERE twin.externalId IS NULL] AS twins,
    CASE WHEN threat.externalId IS NULL AND row.externalId IS NOT NULL THEN true
         ELSE coalesce(threat.describedBy, row.id) = row.id AND coalesce(threat.seenAt <= row.latest.seenAt, true) END AS describes
  FOREACH (_ IN CASE WHEN describes THEN [1] ELSE [] END |
    SET threat:$(row.label), threat += row.latest, threat.describedBy = row.id)
  SET threat.aliases = COLLECT {
    UNWIND reduce(names = coalesce(threat.aliases, []) + row.names, twin IN twins | names + twin.aliases) AS name
    RETURN DISTINCT name
  }
  WITH threat, twins UNWIND twins AS twin
  CALL (threat, twin) {
    MATCH (twin)-[old]->(other) WHERE other <> threat
    CREATE (threat)-[new:$(type(old))]->(other) SET new = properties(old)
  }
  CALL (threat, twin) {
    MATCH (twin)<-[old]-(other) WHERE other <> threat AND NOT (old:NAMES AND (other)-[:NAMES]->(threat))
    CREATE (threat)<-[new:$(type(old))]-(other) SET new = properties(old)
  }
  DETACH DELETE twin
}
