// What is the shortest link from an account to confirmed fraud, by payments or shared details?
// It ends at a confirmed account, or at one that received a confirmed fraudulent payment. Merchants link nobody.
// $account (text): The account number.
// $hops = 4 (integer): The most hops, at most 6. A shared detail takes two.
// $hub = 100 (integer): An account with more contacts than this is not searched through; nor is a detail that over 20 share.
// $limit = 10 (integer): The most rows.
// Bloom: link from $account to fraud
MATCH (start:Account {accountNumber: $account})
WITH reduce(search = {open: [{node: start, links: []}], seen: [start], found: [], hubs: [], crowded: false},
  hop IN range(1, 6)[..toInteger($hops)] | CASE WHEN search.found <> [] THEN search ELSE head(COLLECT {
    WITH COLLECT {
      UNWIND search.open[..150] AS step WITH step, step.node AS via
      WITH step, via, COUNT { (via)-[:PAID|USES]-() } > CASE WHEN via:Account THEN $hub ELSE 20 END AS isHub
      RETURN step {.*, isHub: isHub}
    } AS steps
    WITH steps, COLLECT {
      UNWIND [step IN steps WHERE hop = 1 OR NOT step.isHub] AS step WITH step, step.node AS via
      CALL (via) { MATCH (via)-[link:PAID|USES]-(next) RETURN link, next LIMIT toInteger($hub) }
      WITH step, link, next WHERE NOT next:Merchant AND NOT next IN search.seen
      RETURN {node: next, links: step.links + link} ORDER BY next
    } AS ways
    WITH steps, [n IN range(0, size(ways) - 1) WHERE n = 0 OR ways[n].node <> ways[n - 1].node | ways[n]] AS open
    RETURN {
      open: open, seen: search.seen + [step IN open[..150] | step.node],
      found: [step IN open WHERE step.node.fraud OR (step.node.fraud IS NULL AND step.node.fraudsReceived > 0)],
      hubs: search.hubs + [step IN steps WHERE step.isHub | coalesce(step.node.accountNumber, labels(step.node)[0])],
      crowded: search.crowded OR size(search.open) > 150
    }
  }) END
) AS search
WITH search, search.found AS found
WITH found, CASE WHEN size(found) > $limit THEN 'More rows exist. ' ELSE '' END
  + CASE WHEN search.hubs = [] THEN '' ELSE 'Not searched through the hubs' + reduce(s = '', hub IN search.hubs[..5] | s + ' ' + hub) + '. ' END
  + CASE WHEN search.crowded THEN 'Too many contacts to search all.' ELSE '' END AS cut
UNWIND CASE WHEN found[..toInteger($limit)] = [] AND cut <> '' THEN [null] ELSE found[..toInteger($limit)] END AS row
RETURN size(row.links) AS hops, row.node.accountNumber AS account,
  CASE WHEN row.node.fraud THEN 'confirmed account' WHEN row IS NOT NULL THEN 'received confirmed fraud' END AS why,
  [link IN row.links | startNode(link).accountNumber + ' ' + type(link) + ' '
    + coalesce(endNode(link).accountNumber, labels(endNode(link))[0])] AS links, nullIf(trim(cut), '') AS cut,
  COLLECT { UNWIND row.links AS link MATCH path = ()-[link]->() RETURN path } AS graph
