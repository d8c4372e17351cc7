UNWIND $rows AS row
MATCH (customer:Customer {customerId: row.customer}), (account:Account {accountNumber: row.account})
MERGE (customer)-[:HAS_ACCOUNT]->(account)
