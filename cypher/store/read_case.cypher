MATCH (case:Case {caseId: $id})
OPTIONAL MATCH (ring:Ring)-[:SUBJECT_OF]->(case)
WITH case, ring, COLLECT {
  MATCH (event:Event)-[:TRIGGERED|SUBJECT_OF]->(case) WHERE event:Transaction OR event:Session OR event:StaffSession
  RETURN event
  UNION MATCH (event)-[:PART_OF]->(ring) RETURN event
} AS events
RETURN case.caseId AS id, case.kind AS kind, case.status AS status, case.openedAt.epochSeconds AS opened,
  case.closedBy AS closed_by, case.assignee AS assignee, case.moneyAtRisk AS money_at_risk, case.currency AS currency,
  case.riskScore AS risk, size(events) AS event_count, [(case)-[:MERGED_INTO]->(heir) | heir.caseId][0] AS merged_into,
  [(subject)-[:SUBJECT_OF]->(case) WHERE NOT subject:Transaction | coalesce(subject.ringId, subject.accountNumber,
    subject.employeeId, subject.value, CASE subject.tlp WHEN 'red' THEN 'a TLP:RED report' ELSE subject.name END)] AS subjects,
  ring {id: ring.ringId, .shape, money_in: ring.moneyIn, money_out: ring.moneyOut} AS ring,
  COLLECT {
    MATCH (account:Account)-[membership:MEMBER_OF|WAS_MEMBER_OF]->(ring)
    RETURN {account: account.accountNumber, role: membership.role, holding: membership.holding, bank: account.bank}
    ORDER BY membership.holdingMinor DESC, account.accountNumber
  } AS members,
  COLLECT {
    UNWIND events AS event
    WITH event ORDER BY event.seq DESC LIMIT $limit
    RETURN event <event_fields> AS row
    ORDER BY event.date, event.seq
  } AS events
