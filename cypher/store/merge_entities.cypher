UNWIND $rows AS id
MERGE (:<label> {<key>: id})
