CALL () { MATCH (tally:Tally) WHERE tally.hour IS NOT NULL RETURN tally.hour AS latest ORDER BY tally.hour DESC LIMIT 1 }
MATCH (tally:Tally) WHERE tally.hour > latest - 24 * $days
RETURN tally {.*} AS tally
