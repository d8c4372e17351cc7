MATCH (ring:Ring) WHERE ring.lastSeen >= $since AND ring.status <> 'merged'
RETURN ring.ringId AS id, ring.status AS status,
  [(payment:Transaction)-[part:PART_OF]->(ring) | [payment.seq, part.suspicion]] AS payments
