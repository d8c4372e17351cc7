MATCH (node:!Ringfence)
WITH node LIMIT $limit
DETACH DELETE node
RETURN count(*) AS deleted
