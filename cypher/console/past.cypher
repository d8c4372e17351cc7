// What the same person did before an event: amounts, megabytes, or for log-ins the hour of the day. Of a hub, only some.
MATCH (event:Event {seq: $seq})-[:PERFORMS|SESSION_OF]-(person)
CALL (event, person) {
  RETURN event AS earlier
  UNION MATCH (person)-[:PERFORMS]->(earlier) WHERE event:Transaction RETURN earlier LIMIT 3000
  UNION MATCH (person)<-[:SESSION_OF]-(earlier) WHERE NOT event:Transaction RETURN earlier LIMIT 3000
}
WITH event, earlier WHERE earlier.date <= event.date AND coalesce(earlier.currency, '') = coalesce(event.currency, '')
WITH event, earlier ORDER BY earlier.date DESC, earlier = event DESC LIMIT $limit
RETURN earlier.date.epochSeconds AS time, earlier = event AS is_own, CASE WHEN earlier:Transaction THEN earlier.amount
  WHEN earlier:StaffSession THEN earlier.megabytes ELSE round(earlier.date.hour + earlier.date.minute / 60.0, 1) END AS value
