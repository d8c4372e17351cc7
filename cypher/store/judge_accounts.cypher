// The latest label stands.
UNWIND $rows AS id
MATCH (account:Account {accountNumber: id})
CALL (account) {
  MATCH (account)<-[:ABOUT]-(label:Label)
  RETURN label ORDER BY label.date DESC, label.seq DESC LIMIT 1
}
SET account.fraud = label.fraud, account.fraudType = label.fraudType, account.confirmedWithRing = label.ring
