// The first SET takes the lock. No row comes back if the database is not where the writer left it.
MATCH (stamp:Ringfence {journalId: $journalId})
SET stamp.writtenAt = datetime()
WITH stamp WHERE stamp.cursor = $after
SET stamp.cursor = $through
RETURN stamp.cursor AS cursor
