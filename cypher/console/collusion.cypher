// The colleagues whose sessions an alert cites, and the accounts that both opened.
MATCH (alert:StaffSession:Alert) WHERE 'shared_accounts' IN alert.reasonCodes
WITH alert ORDER BY alert.seq DESC LIMIT 200
UNWIND alert.evidenceSeqs AS seq
MATCH (other:Event {seq: seq}) WHERE other:StaffSession AND other.employee <> alert.employee
UNWIND [account IN alert.accounts WHERE account IN other.accounts] AS account
WITH account, CASE WHEN alert.employee < other.employee THEN [alert.employee, other.employee]
  ELSE [other.employee, alert.employee] END AS pair
WITH pair, collect(DISTINCT account) AS accounts
RETURN pair[0] AS first, pair[1] AS second, accounts ORDER BY size(accounts) DESC, first, second LIMIT $limit
