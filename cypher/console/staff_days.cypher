CALL () { MATCH (alert:StaffSession:Alert) RETURN max(alert.date) AS latest }
MATCH (alert:StaffSession:Alert) WHERE date(alert.date) > date(latest) - duration({days: $days})
RETURN coalesce(alert.department, '') AS department, toString(date(alert.date)) AS day, count(*) AS alerts
