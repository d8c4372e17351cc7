// A case that came to nothing lets go of its events once it is as old as they must be.
MATCH (case:Case) WHERE <holds>
MATCH (case)<-[:TRIGGERED|SUBJECT_OF]-()<-[:PART_OF]-{0,1}(event:Event)
UNWIND [event.seq] + coalesce(event.evidenceSeqs, []) AS seq
RETURN DISTINCT seq
