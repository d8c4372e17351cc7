MATCH (event:Event) WHERE $after < event.seq <= $through
RETURN labels(event) AS labels, event {.*, date: event.date.epochSeconds * 1000000 + event.date.microsecond} AS event
ORDER BY event.seq
