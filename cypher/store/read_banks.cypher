// The bank that a payment named beside an IBAN.
UNWIND $accounts AS number
MATCH (account:Account {accountNumber: number})
RETURN number AS account, coalesce(account.bank, head(COLLECT {
  MATCH (account)<-[:BENEFITS_TO]-(payment) WHERE payment.attr_payee_bank IS NOT NULL RETURN payment.attr_payee_bank LIMIT 1
})) AS bank
