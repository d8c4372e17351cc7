// Which of a ring's accounts should be frozen, and in which order?
// Victims are never listed. holding is the least of the ring's money that is still there, as far as this bank can see.
// $ring (text): The ring's id. One that has merged leads to its heir.
// $limit = 200 (integer): The most rows.
// Bloom: accounts to freeze in ring $ring
MATCH (:Ring {ringId: $ring})-[:MERGED_INTO*0..50]->(ring:Ring) WHERE ring.status <> 'merged'
MATCH path = (account:Account)-[membership:MEMBER_OF]->(ring) WHERE membership.role <> 'victim'
WITH path, ring, account, membership ORDER BY membership.holdingMinor DESC, account.accountNumber LIMIT toInteger($limit) + 1
WITH collect({account: account, membership: membership, currency: ring.currency, path: path}) AS found
WITH found, CASE WHEN size(found) > $limit THEN 'More rows exist. ' ELSE '' END AS cut
UNWIND found[..toInteger($limit)] AS row
RETURN row.account.accountNumber AS account, row.account.bank AS bank, row.membership.role AS role,
  row.membership.holding AS holding, row.currency AS currency, row.account.listed AS listed,
  nullIf(trim(cut), '') AS cut, [row.path] AS graph
