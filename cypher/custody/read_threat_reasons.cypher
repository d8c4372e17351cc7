MATCH (event:Transaction|Session) WHERE 'threat_match' IN event.reasonCodes
RETURN elementId(event), event.reasons,
  any(id IN [event.payer, event.account, event.customer] WHERE coalesce(id, '') STARTS WITH $anonymous)
