// Those in which these accounts have a part, or these customers' own payments, whoever else has the account.
CALL () {
  MATCH (account:Account) WHERE account.accountNumber IN $accounts
  MATCH (account)-[:MEMBER_OF|WAS_MEMBER_OF]->{0,1}()-[:SUBJECT_OF]->(case:Case) RETURN case
  UNION MATCH (account:Account) WHERE account.accountNumber IN $accounts
  MATCH (account)-[:PERFORMS|BENEFITS_TO|SESSION_OF]-()-[:TRIGGERED|SUBJECT_OF]->(case:Case) RETURN case
  UNION MATCH (customer:Customer) WHERE customer.customerId IN $customers
  MATCH (customer)-[:HAS_ACCOUNT]->()-[:PERFORMS]->(payment {customer: customer.customerId})
  MATCH (payment)-[:PART_OF]->{0,1}()-[:TRIGGERED|SUBJECT_OF]->(case:Case) RETURN case
}
RETURN case.caseId AS id, coalesce(case.status, 'open') AS status
