// For payments and sessions that were stored first, and scored later.
UNWIND $rows AS row
MATCH (event:<label> {<key>: row.id, source: row.source})
WHERE event.action IS NULL OR row.properties.action IS NOT NULL OR row.properties.rescored
SET event += row.properties
