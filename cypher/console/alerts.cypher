MATCH (event:Alert) WHERE event.seq < $before
WITH event ORDER BY event.seq DESC LIMIT $limit
RETURN event <event_fields> AS alert
