// A match's risk goes to the entity, the accounts that use it, and its recent sessions and payments.
UNWIND $rows AS row
MATCH (entity:<label> {<key>: row.id})
OPTIONAL MATCH (indicator:Event {seq: row.seq})
CALL (entity) { MATCH ()-[old:MATCHES]->(entity) SET old.risk = 0.0 }
FOREACH (_ IN CASE WHEN indicator IS NULL THEN [] ELSE [1] END |
  MERGE (indicator)-[match:MATCHES]->(entity) SET match += row {.kind, .risk, value: row.id})
WITH row, entity, indicator, COLLECT {
  MATCH (event)-[:USES_IP|SESSION_USES_DEVICE|MADE_WITH|SESSION_OF|BENEFITS_TO]->(entity) WHERE event.date >= row.since
  RETURN event ORDER BY event.date DESC LIMIT 1000
} AS events
CALL (entity, events) {
  UNWIND [entity] + [(account)-[:USES]->(entity) | account] + events AS touched
  SET touched.threatRisk = COLLECT {
    MATCH (touched)-[:USES|USES_IP|SESSION_USES_DEVICE|MADE_WITH|SESSION_OF|BENEFITS_TO*0..1]->()<-[match:MATCHES]-()
    WHERE match.risk > 0 RETURN max(match.risk)
  }[0]
}
WITH row, indicator, events WHERE row.alerts AND events <> []
MERGE (case:Case {caseId: 'C-threat-' + row.id})
ON CREATE SET case.kind = 'threat', case.status = 'open', case.openedAt = datetime()
SET case:Changed
MERGE (indicator)-[:SUBJECT_OF]->(case)
FOREACH (event IN events | SET event:Alert MERGE (event)-[:TRIGGERED]->(case))
