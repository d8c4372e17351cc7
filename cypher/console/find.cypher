MATCH (node:<label> {<key>: $id})
RETURN elementId(node) AS node, labels(node) AS labels, properties(node) AS properties LIMIT 50
