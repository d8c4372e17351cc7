// A link becomes a relationship once both of its ends are here. A row is a new link's seq, or a new end's id.
CALL () {
  UNWIND $rows AS row MATCH (link:Event {seq: row.seq}) RETURN link
  UNION UNWIND $rows AS row MATCH (link:ThreatLink {head: row.id}) RETURN link
  UNION UNWIND $rows AS row MATCH (link:ThreatLink {tail: row.id}) RETURN link
}
WITH link ORDER BY link.seenAt, link.seq
CALL (link) {
  MATCH (:ThreatName {key: link.head})-[:NAMES]->(head) RETURN head
  UNION MATCH (head:Indicator {indicatorId: link.head}) RETURN head
}
CALL (link) {
  MATCH (:ThreatName {key: link.tail})-[:NAMES]->(tail) RETURN tail
  UNION MATCH (tail:Indicator {indicatorId: link.tail}) RETURN tail
}
WITH link, head, tail WHERE head <> tail
MERGE (head)-[tie:$(toUpper(link.type)) {linkId: link.linkId}]->(tail)
WITH link, tie WHERE coalesce(tie.seenAt <= link.seenAt, true)
SET tie += link {.source, .confidence, .tlp, .seenAt, .validFrom, .validUntil, .revoked}
