// The next statement that the bulk importer left to Cypher.
MATCH (pending:Pending)
WITH pending ORDER BY pending.number LIMIT 1
RETURN pending.number AS number, pending.step AS step, pending.cursor AS cursor
