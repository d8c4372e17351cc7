MATCH (case:Case {status: 'open'})
RETURN case.currency AS currency, count(*) AS cases, sum(case.moneyAtRisk) AS money ORDER BY money DESC
