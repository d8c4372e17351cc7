// Whose database this is, and how much of its journal it holds.
OPTIONAL MATCH (stamp:Ringfence)
RETURN properties(stamp) AS stamp, EXISTS { MATCH () } AS occupied, COUNT { (:SetAside) } AS setAside
