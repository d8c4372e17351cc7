// One PAID relationship for each pair and currency.
UNWIND $rows AS row
MATCH (payer:Account {accountNumber: row.payer}), (payee:<label> {<key>: row.payee})
MERGE (payer)-[paid:PAID {currency: row.currency}]->(payee)
WITH paid, row, coalesce(paid.amountMinor, 0) + row.amountMinor AS total, <moment row.first> AS first, <moment row.last> AS last
SET paid += {
  count: coalesce(paid.count, 0) + row.count,
  amountMinor: total,
  amount: total / row.minorUnits,
  rate: coalesce(row.rate, paid.rate),
  baseCurrency: coalesce(row.baseCurrency, paid.baseCurrency),
  first: CASE WHEN paid.first < first THEN paid.first ELSE first END,
  last: CASE WHEN paid.last > last THEN paid.last ELSE last END
}
