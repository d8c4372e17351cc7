// Such a case is named after the address or device that matched.
MATCH (case:Case {kind: 'threat', status: 'dismissed'})
WHERE EXISTS { ()-[:TRIGGERED]->(case) } AND NOT EXISTS {
  MATCH (event)-[:TRIGGERED]->(case)
  WHERE none(id IN [event.payer, event.payee, event.account, event.customer] WHERE coalesce(id, '') STARTS WITH $anonymous)
}
OPTIONAL MATCH (note:Note)-[:ABOUT]->(case)
DETACH DELETE note, case
