UNWIND $rows AS row
MATCH (payment:Transaction {transactionId: row.id, source: row.source})
SET payment:Alert
