MERGE (stamp:Ringfence {journalId: $journalId})
ON CREATE SET stamp.schemaVersion = $schemaVersion, stamp.cursor = 0
