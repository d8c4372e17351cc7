{.source, .currency, .score, .action, .fraud, .message, .reasons, .seq, id: coalesce(event.transactionId, event.sessionId),
  subject: CASE WHEN event:Transaction THEN 'transaction' WHEN event:Session THEN 'session' ELSE 'staff_session' END,
  time: event.date.epochSeconds, doer: coalesce(event.payer, event.account, event.employee),
  payee: coalesce(event.payee, event.merchant), to_merchant: event.merchant IS NOT NULL,
  amount_minor: event.amountMinor, reason_codes: event.reasonCodes, called_for: event.calledFor}
