// A label or outcome that stays waits for its payment to come again.
MATCH (event:Event) WHERE event.seq IN $seqs
CALL (event) {
  MATCH (event)-[:BENEFITS_TO]->(payee) WHERE event.fraud
  SET payee.fraudsReceived = payee.fraudsReceived - 1
}
CALL (event) {
  MATCH (event:Transaction)<-[:ABOUT]-(about:Label|Outcome)
  SET about:Waiting
}
CALL (event) {
  MATCH (event)-[:PERFORMS|BENEFITS_TO|SESSION_OF]-(party)
  FOREACH (_ IN CASE WHEN party.riskAt = event.date THEN [1] ELSE [] END | REMOVE party.riskScore, party.riskAt)
  FOREACH (_ IN CASE WHEN party.ratedAt = event.date THEN [1] ELSE [] END |
    REMOVE party.graphRisk, party.behaviorRisk, party.ratedAt)
}
WITH collect(event) AS events
FOREACH (event IN events | DETACH DELETE event)
RETURN size(events) AS deleted
