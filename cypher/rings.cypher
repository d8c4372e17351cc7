// Which rings are there, and where is the most money still to be recovered?
// $risk = 0 (number): The least risk, from 0 to 100.
// $limit = 50 (integer): The most rows.
// Bloom: rings above $risk
MATCH (ring:Ring {status: 'active'}) WHERE ring.riskScore >= $risk
WITH ring ORDER BY coalesce(ring.moneyInside, 0) DESC, ring.number
// Currencies that have no rate follow the commonest one, each on its own.
WITH CASE WHEN ring.moneyInside > 0 THEN coalesce(ring.currency, '') END AS currency, collect(ring) AS alike
ORDER BY currency IS NULL, size(alike) DESC, currency
UNWIND alike AS ring
WITH ring LIMIT toInteger($limit) + 1
WITH collect(ring) AS found
WITH found, CASE WHEN size(found) > $limit THEN 'More rows exist. ' ELSE '' END AS cut
UNWIND found[..toInteger($limit)] AS row
RETURN row.ringId AS ring, row.shape AS shape, row.size AS accounts, row.riskScore AS risk, row.moneyIn AS moneyIn,
  row.moneyOut AS moneyOut, row.moneyInside AS inside, row.currency AS currency, row.firstSeen AS firstSeen,
  row.lastSeen AS lastSeen, CASE row.fraud WHEN true THEN 'confirmed' WHEN false THEN 'cleared' END AS verdict,
  nullIf(trim(cut), '') AS cut, COLLECT { MATCH path = (row)<-[:MEMBER_OF]-() RETURN path LIMIT 30 } AS graph
