// The ring search works out the rest again.
MATCH (ring) WHERE elementId(ring) IN $nodes AND ring:Ring
CALL (ring) {
  MATCH (account)-[membership:MEMBER_OF|WAS_MEMBER_OF]->(ring)
  WHERE NOT EXISTS { (ring)<-[:PART_OF]-()-[:PERFORMS|BENEFITS_TO]-(account) }
  DELETE membership
}
SET ring.payments = COUNT { ()-[:PART_OF]->(ring) }, ring.size = COUNT { ()-[:MEMBER_OF|WAS_MEMBER_OF]->(ring) }
WITH ring WHERE ring.payments = 0
SET ring.status = 'dissolved'
