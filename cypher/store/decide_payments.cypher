// For payments that were imported first, and scored later.
UNWIND $rows AS row
MATCH (payment:Transaction {transactionId: row.transactionId, source: row.source})
SET payment += row.properties
