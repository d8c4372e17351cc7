// A case with no events left goes, with those that merged into it, unless somebody has worked on one of them.
MATCH (case) WHERE elementId(case) IN $nodes AND case:Case
WITH case, EXISTS { (:Event&!Indicator)-[:TRIGGERED|SUBJECT_OF]->(case) }
  OR EXISTS { ()-[:PART_OF]->()-[:SUBJECT_OF]->(case) } AS stands
FOREACH (_ IN CASE WHEN stands AND case.kind IN ['account', 'staff', 'threat'] THEN [1] ELSE [] END | SET case:Changed)
WITH case WHERE NOT stands
SET case.moneyAtRisk = null, case.status = CASE WHEN case.status IN ['open', 'merged'] THEN 'dissolved' ELSE case.status END
WITH COLLECT { MATCH (case)<-[:MERGED_INTO]-{0,20}(own) RETURN own } AS family
WHERE none(own IN family WHERE coalesce(own.assignee, own.closedBy, own.openedBy) IS NOT NULL OR EXISTS { (:Note)-[:ABOUT]->(own) })
UNWIND family AS own
OPTIONAL MATCH (ring:Ring)-[:SUBJECT_OF]->(own)
DETACH DELETE ring, own
