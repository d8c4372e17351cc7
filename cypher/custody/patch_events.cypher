// A link that has lost its credential is only a profile of its account.
UNWIND $rows AS row
MATCH (event:Event {seq: row.seq})
SET event += row.properties
WITH event, row WHERE row.unlinked
CALL (event) {
  MATCH (event)-[tie]->(other) WHERE other:<labels> OR event:Link
  DELETE tie
}
WITH event WHERE event:Link
REMOVE event:Link SET event:Profile
