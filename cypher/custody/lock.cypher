// The graph's writer waits until this transaction ends.
MATCH (stamp:Ringfence)
SET stamp.writtenAt = datetime()
RETURN stamp.cursor AS cursor
