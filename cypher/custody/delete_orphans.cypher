MATCH (node) WHERE elementId(node) IN $nodes AND node:<labels>
  AND NOT EXISTS { (node)-[:!MATCHES]-() } AND NOT EXISTS { (:Profile {account: node.accountNumber}) }
DETACH DELETE node
