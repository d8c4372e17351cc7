// What is known of these accounts and employees, from the events that are there.
MATCH (node) WHERE elementId(node) IN $nodes
CALL (node) {
  MATCH (node:Employee)
  WITH node, COLLECT { MATCH (node)<-[:SESSION_OF]-(session) RETURN session ORDER BY session.seq DESC LIMIT 1 }[0] AS latest
  SET node.department = latest.department, node.role = latest.role
}
WITH node AS account WHERE account:Account
WITH account,
  COLLECT { MATCH (profile:Profile {account: account.accountNumber}) RETURN profile ORDER BY profile.seq DESC } AS profiles
SET account.bank = [profile IN profiles WHERE profile.bank IS NOT NULL | profile.bank][0],
  account.internal = [profile IN profiles WHERE profile.internal IS NOT NULL | profile.internal][0],
  account.openedAt = [profile IN profiles WHERE profile.openedAt IS NOT NULL | profile.openedAt][0]
WITH account, profiles
MATCH (customer)-[has:HAS_ACCOUNT]->(account)
WHERE elementId(customer) IN $nodes AND none(profile IN profiles WHERE coalesce(profile.customer = customer.customerId, false))
  AND NOT EXISTS { (account)-[:PERFORMS]->({customer: customer.customerId}) }
DELETE has
