MATCH (entity:<label> {<key>: $id})
RETURN true AS found
