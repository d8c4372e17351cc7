// The anonymous node may be there already, made by a later event. Whatever investigators set on the old one goes.
MATCH (old:<label> {<key>: $old})
MERGE (new:<label> {<key>: $new})
ON CREATE SET new += old {.riskScore, .riskAt, .graphRisk, .ratedAt}
SET new.bank = coalesce(new.bank, old.bank), new.internal = coalesce(new.internal, old.internal),
  new.fraud = coalesce(new.fraud, old.fraud), new.fraudType = coalesce(new.fraudType, old.fraudType),
  new.listed = coalesce(new.listed, old.listed), new.listedUntil = coalesce(new.listedUntil, old.listedUntil),
  new.fraudsReceived = coalesce(new.fraudsReceived + old.fraudsReceived, new.fraudsReceived, old.fraudsReceived)
WITH old, new, [(old)--(other) WHERE NOT other:Event | elementId(other)] AS neighbours
CALL (old) {
  UNWIND COLLECT {
    MATCH (old)-[:SUBJECT_OF]->{0,1}()<-[:ABOUT]-(note:Note) RETURN note
    UNION MATCH (old)-[:PERFORMS]->()-[:SUBJECT_OF]->(:Case)<-[:ABOUT]-(note:Note) RETURN note
  } AS note
  DETACH DELETE note
}
CALL (old) {
  MATCH (verdict:Verdict|PastVerdict {id: $old}) WHERE old:Account AND toLower(verdict.subject) = 'account'
  SET verdict.id = $new
}
CALL (old, new) {
  MATCH (old)-[tie:!USES&!PAID]->(other) WHERE other <> old AND NOT (tie:HAS_ACCOUNT AND (new)-[:HAS_ACCOUNT]->(other))
  CREATE (new)-[moved:$(type(tie))]->(other) SET moved = properties(tie)
}
CALL (old, new) {
  MATCH (old)<-[tie:!MATCHES&!PAID&!ACCESSED]-(other)
  WHERE other <> old AND NOT (tie:HAS_ACCOUNT AND (other)-[:HAS_ACCOUNT]->(new))
  CREATE (new)<-[moved:$(type(tie))]-(other) SET moved = properties(tie)
}
DETACH DELETE old
RETURN neighbours + elementId(new) AS nodes
