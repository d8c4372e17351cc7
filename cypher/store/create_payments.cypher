UNWIND $rows AS row
OPTIONAL MATCH (payer:Account {accountNumber: row.properties.payer})
OPTIONAL MATCH (payee:<label> {<key>: row.properties.<field>})
CREATE (payment:Transaction:Event) SET payment += row.properties, payment.date = <moment row.time>
FOREACH (_ IN CASE WHEN payer IS NULL THEN [] ELSE [1] END | CREATE (payer)-[:PERFORMS]->(payment))
FOREACH (_ IN CASE WHEN payee IS NULL THEN [] ELSE [1] END | CREATE (payment)-[:BENEFITS_TO]->(payee))
