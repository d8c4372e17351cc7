// Where is money split among several accounts, and then brought together again?
// Every leg is the first between its two accounts, and each goes out after it came in.
// $least = 3 (integer): The fewest accounts in the middle.
// $days = 7 (number): The length of the period.
// $until = null (time): The end of the period. By default, the newest payment.
// $hub = 500 (integer): An account with more payees than this is not searched through.
// $limit = 50 (integer): The most rows.
// Bloom: scatter-gather through at least $least accounts
WITH coalesce(datetime($until), head(COLLECT {
  MATCH (newest:Transaction) WHERE newest.date IS NOT NULL RETURN newest.date ORDER BY newest.date DESC LIMIT 1
})) AS until
WITH until, until - duration({days: $days}) AS since
CALL (since, until) {
  MATCH (source:Account) WHERE $least <= COUNT { (source)-[:PAID]->() } <= $hub
  CALL (source, since, until) {
    MATCH (source)-[scatter:PAID]->(middle:Account) WHERE since <= scatter.first <= until
    WITH collect(scatter) AS scatters WHERE size(scatters) >= $least
    UNWIND scatters AS scatter
    WITH scatter.first AS sent, endNode(scatter) AS middle WHERE COUNT { (middle)-[:PAID]->() } <= $hub
    // Dates are dearer to read than paths are to count, so they come last.
    MATCH (middle)-[gather:PAID]->(sink)
    WITH sink, collect([sent, gather]) AS legs WHERE size(legs) >= $least AND sink:Account AND sink <> source
    WITH sink, size([leg IN legs WHERE leg[0] < leg[1].first <= until]) AS width WHERE width >= $least
    RETURN sink, width
  }
  WITH source, sink ORDER BY width DESC, source.accountNumber LIMIT toInteger($limit) + 1
  MATCH (source)-[scatter:PAID]->(middle:Account)-[gather:PAID]->(sink) WHERE since <= scatter.first < gather.first <= until
  WITH source, sink, collect(DISTINCT middle.accountNumber) AS middles, collect(scatter) + collect(gather) AS legs,
    min(scatter.first) AS started, max(gather.first) AS ended
  WHERE size(middles) >= $least
  ORDER BY size(middles) DESC, source.accountNumber
  RETURN collect({source: source, sink: sink, middles: middles, legs: legs, started: started, ended: ended}) AS found
}
WITH found, COLLECT { MATCH (via:Account) WHERE COUNT { (via)-[:PAID]->() } > $hub RETURN via.accountNumber LIMIT 5 } AS hubs
WITH found, CASE WHEN size(found) > $limit THEN 'More rows exist. ' ELSE '' END
  + CASE WHEN hubs = [] THEN '' ELSE 'Not searched through the hubs' + reduce(s = '', hub IN hubs[..5] | s + ' ' + hub) + '. ' END AS cut
UNWIND CASE WHEN found[..toInteger($limit)] = [] AND cut <> '' THEN [null] ELSE found[..toInteger($limit)] END AS row
RETURN row.source.accountNumber AS source, row.sink.accountNumber AS sink, size(row.middles) AS width,
  row.middles[..50] AS through, row.started AS started, row.ended AS ended, nullIf(trim(cut), '') AS cut,
  COLLECT { UNWIND row.legs[..100] AS leg MATCH path = ()-[leg]->() RETURN path } AS graph
