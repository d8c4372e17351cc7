MATCH (node:<label>)
RETURN node.<key> AS id
