// These events with their labels and outcomes, unless a case has taken one up in the meantime.
MATCH (event:Event) WHERE event.seq IN $seqs
  AND NOT EXISTS { MATCH (event)-[:PART_OF]->{0,1}()-[:TRIGGERED|SUBJECT_OF]->(case:Case) WHERE <holds> }
UNWIND [event.seq] + [(event)<-[:ABOUT]-(about:Label|Outcome) | about.seq] AS seq
RETURN seq
