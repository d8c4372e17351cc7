MATCH (ring:Ring) WHERE ring.lastSeen >= $since AND ring.status <> 'merged'
RETURN ring.ringId AS id, ring.status AS status, ring.lastSeen.epochSeconds * 1000000 AS lastSeen,
  [(payment:Transaction)-[:PART_OF]->(ring) | payment.seq] AS seqs
