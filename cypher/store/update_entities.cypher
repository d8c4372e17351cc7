// Only the named properties change: investigators' notes and tags stay.
UNWIND $rows AS row
MATCH (entity:<label> {<key>: row.id})
SET entity += row.properties
