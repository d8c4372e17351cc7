// The USES relationships among these nodes, from the events that are there.
MATCH (account) WHERE elementId(account) IN $nodes AND account:Account
WITH account, [(account)-[uses:USES]->(credential) WHERE elementId(credential) IN $nodes | uses] AS doubted
WHERE doubted <> []
WITH doubted, COLLECT {
  MATCH (account)-[:PERFORMS|SESSION_OF|ABOUT]-(event:Event)-[:MADE_WITH|USES_IP|SESSION_USES_DEVICE|ABOUT]->(credential)
  WITH credential, min(event.date) AS since
  RETURN {credential: credential, since: since}
} AS used
UNWIND doubted AS uses
SET uses.since = [use IN used WHERE use.credential = endNode(uses) | use.since][0]
WITH uses WHERE uses.since IS NULL
DELETE uses
