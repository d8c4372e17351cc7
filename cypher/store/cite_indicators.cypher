// Of the versions of one indicator, the last seen stands.
UNWIND $rows AS seq
MATCH (indicator:Event {seq: seq})
CALL (indicator) {
  MATCH (:ThreatName {key: indicator.report})-[:NAMES]->(report)
  CREATE (report)-[:MENTIONS]->(indicator)
}
MATCH (other:Indicator {indicatorId: indicator.indicatorId})
WITH indicator, other, coalesce(other.seenAt, other.date) AS then, coalesce(indicator.seenAt, indicator.date) AS now,
  (indicator.revoked OR indicator.severity = 0) AND NOT other.revoked AND other.severity > 0 AS withdraws
WHERE then <> now OR withdraws
WITH CASE WHEN then <= now THEN other ELSE indicator END AS old
SET old.superseded = true
