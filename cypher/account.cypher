// What is known of an account: its owner, risk, rings, details, money and riskiest payments?
// $account (text): The account number.
// $hub = 1000 (integer): The most payments, and the most contacts, that are read.
// Bloom: whole picture of $account
MATCH (account:Account {accountNumber: $account})
WITH account,
  COLLECT { MATCH (account)-[:PERFORMS]->(payment) RETURN payment LIMIT toInteger($hub) }
    + COLLECT { MATCH (account)<-[:BENEFITS_TO]-(payment) RETURN payment LIMIT toInteger($hub) } AS payments,
  COLLECT { MATCH (account)-[paid:PAID]-() WITH paid LIMIT toInteger($hub) RETURN paid
  ORDER BY coalesce(paid.baseCurrency, paid.currency), paid.amount * coalesce(paid.rate, 1) DESC } AS contacts,
  COUNT { (account)-[:PERFORMS]->() } AS sent, COUNT { (account)<-[:BENEFITS_TO]-() } AS received
RETURN account.accountNumber AS account, [(owner)-[:HAS_ACCOUNT]->(account) | owner.customerId] AS customers,
  account.bank AS bank, account.openedAt AS opened, account.riskScore AS riskScore, account.graphRisk AS graphRisk,
  account.behaviorRisk AS behaviorRisk, account.threatRisk AS threatRisk, account.fraud AS fraud, account.listed AS listed,
  [(account)-[membership:MEMBER_OF]->(ring) | ring.ringId + ' ' + membership.role][..20] AS rings,
  sent AS paymentsSent, received AS paymentsReceived,
  COLLECT {
    UNWIND contacts AS paid
    WITH paid.currency AS currency, startNode(paid) = account AS outgoing, sum(paid.amountMinor) AS minor,
      round(max(paid.amountMinor / paid.amount)) AS units
    RETURN {way: CASE WHEN outgoing THEN 'out' ELSE 'in' END, amount: minor / units, currency: currency} ORDER BY outgoing
  } AS totalsWithoutCash,
  [paid IN contacts[..5] | {payer: startNode(paid).accountNumber, amount: paid.amount, currency: paid.currency,
    payee: coalesce(endNode(paid).accountNumber, endNode(paid).merchantId)}] AS largestContacts,
  COLLECT {
    MATCH (account)-[:USES]->(credential) WITH credential LIMIT 20
    RETURN {kind: labels(credential)[0], sharedWith: COUNT { (credential)<-[:USES]-() } - 1,
      value: coalesce(credential.cardToken, credential.deviceId, credential.ipAddress, credential.phoneNumber, credential.address)}
  } AS details,
  COLLECT {
    UNWIND payments AS payment WITH payment WHERE payment.action <> 'allow' OR payment.fraud
    RETURN payment {id: payment.transactionId, .amount, .currency, .score, .action, .fraud} ORDER BY payment.date DESC LIMIT 5
  } AS flagged,
  CASE WHEN sent > $hub OR received > $hub OR size(contacts) = $hub OR COUNT { (account)-[:USES]->() } > 20
    THEN 'A busy account: its totals and lists are partial.' END AS cut,
  COLLECT { UNWIND contacts[..25] AS paid MATCH path = ()-[paid]->() RETURN path }
    + COLLECT { MATCH path = (account)-[:USES|MEMBER_OF|HAS_ACCOUNT]-() RETURN path LIMIT 25 } AS graph
