MATCH (tally:Tally) WHERE $after < tally.hour <= $through
RETURN ($through - tally.hour) / 24 AS daysBack,
  sum(reduce(total = 0, count IN tally.actions | total + count)) AS payments,
  sum(tally.actions[0]) AS allowed, sum(tally.degraded) AS degraded
ORDER BY daysBack
