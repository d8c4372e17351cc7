UNWIND $rows AS row
MATCH (event:Event {seq: row.seq}), (entity:<label> {<key>: row.id})
CREATE (event)-[:<type>]->(entity)
