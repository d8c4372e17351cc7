// With the properties that the bulk importer's files cannot hold.
UNWIND $rows AS row
MATCH (event:Event {seq: row[0]})
SET event += row[1]
