// Who is in a ring, and in which role?
// $ring (text): The ring's id. One that has merged leads to its heir.
// $limit = 200 (integer): The most rows.
// Bloom: members of ring $ring
MATCH (:Ring {ringId: $ring})-[:MERGED_INTO*0..50]->(ring:Ring) WHERE ring.status <> 'merged'
MATCH path = (account:Account)-[membership:MEMBER_OF]->(ring)
WITH path, account, membership ORDER BY membership.holdingMinor DESC, membership.role, account.accountNumber LIMIT toInteger($limit) + 1
WITH collect({account: account, membership: membership, path: path}) AS found
WITH found, CASE WHEN size(found) > $limit THEN 'More rows exist. ' ELSE '' END AS cut
UNWIND found[..toInteger($limit)] AS row
RETURN row.account.accountNumber AS account, row.membership.role AS role, row.membership.holding AS holding,
  row.account.bank AS bank, row.account.openedAt AS opened, row.account.riskScore AS riskScore, row.account.fraud AS fraud,
  nullIf(trim(cut), '') AS cut, [row.path] AS graph
