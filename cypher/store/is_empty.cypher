// But for this journal's stamp, before its first event.
RETURN NOT EXISTS {
  MATCH (node) WHERE NOT coalesce(node:Ringfence AND node.journalId = $journalId AND node.cursor = 0, false)
} AS empty
