MATCH (indicator:Indicator) WHERE indicator.imitates IS NOT NULL AND indicator.severity > 0
  AND NOT indicator.revoked AND indicator.superseded IS NULL AND coalesce(indicator.validUntil > datetime(), true)
  AND coalesce(indicator.tlp, '') <> 'red'
RETURN indicator.kind AS kind, indicator.value AS value, indicator.imitates AS imitates, indicator.title AS report
ORDER BY value
