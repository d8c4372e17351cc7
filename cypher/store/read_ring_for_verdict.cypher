MATCH (ring:Ring {ringId: $id})
RETURN [(ring)-[:MERGED_INTO]->(heir) | heir.ringId][0] AS mergedInto,
  [(payment:Transaction)-[:PART_OF]->(ring) | payment {.transactionId, .source, .payer, .fraudType}] AS payments,
  COLLECT {
    MATCH (account:Account)-[membership:MEMBER_OF|WAS_MEMBER_OF]->(ring)
    RETURN account {.accountNumber, .fraud, .confirmedWithRing, role: membership.role}
  } AS members
