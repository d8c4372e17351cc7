MATCH (pending:Pending) WHERE pending.number IN $rows
DELETE pending
