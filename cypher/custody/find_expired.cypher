MATCH (event:<label>) WHERE event.date < $before
RETURN event.seq
