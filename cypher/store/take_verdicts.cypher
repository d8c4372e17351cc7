// The time is fixed first, so that a verdict taken twice makes the same labels.
MATCH (verdict:Verdict)
SET verdict.at = CASE WHEN verdict.at IS :: ZONED DATETIME NOT NULL THEN verdict.at ELSE datetime.realtime() END
RETURN elementId(verdict) AS node, verdict.at.epochSeconds * 1000000 + verdict.at.microsecond AS at,
  verdict {.subject, .id, .source, .fraud, .author, fraud_type: verdict.fraudType} AS fields
ORDER BY at LIMIT 100
