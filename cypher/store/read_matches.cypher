MATCH (indicator)-[match:MATCHES]->() WHERE match.risk > 0
RETURN match.kind AS kind, match.value AS id, indicator.seq AS seq, match.risk AS risk
