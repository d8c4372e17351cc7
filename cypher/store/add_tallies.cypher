UNWIND $rows AS row
MERGE (tally:Tally {tallyId: row.id})
ON CREATE SET tally += row.names
SET tally += {
  actions: [at IN range(0, size(row.actions) - 1) | coalesce(tally.actions[at], 0) + row.actions[at]],
  bands: [at IN range(0, size(row.bands) - 1) | coalesce(tally.bands[at], 0) + row.bands[at]],
  stoppedMinor: coalesce(tally.stoppedMinor, 0) + row.stoppedMinor,
  degraded: coalesce(tally.degraded, 0) + row.degraded,
  shadowed: coalesce(tally.shadowed, 0) + row.shadowed
}
