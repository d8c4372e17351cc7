// Whatever text is not the product's own: notes, and the properties that investigators set.
MATCH (node:!Threat&!ThreatFact&!ThreatName&!ThreatLink&!Indicator&!Tally&!Ringfence)
UNWIND [
  key IN keys(node) WHERE NOT toLower(key) IN CASE WHEN node:Event THEN $ofEvents ELSE $ids END
    AND NOT key STARTS WITH 'attr_' AND node[key] IS :: STRING | LIST<STRING>
] AS key
RETURN elementId(node), key, node[key]
