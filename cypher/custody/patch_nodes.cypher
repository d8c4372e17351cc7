UNWIND $rows AS row
MATCH (node) WHERE elementId(node) = row.node
SET node += row.properties
