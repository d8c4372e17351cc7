MATCH (ring:Ring)
RETURN coalesce(max(ring.number), 0) AS number
