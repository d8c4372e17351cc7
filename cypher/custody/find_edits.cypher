MATCH (rebuild:Rebuild) WHERE rebuild.seq > $after AND any(cause IN $causes WHERE rebuild.cause STARTS WITH cause)
RETURN rebuild.seq AS seq
