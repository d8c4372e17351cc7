UNWIND $rows AS row
CREATE (:SetAside {seq: row.seq, cause: row.cause, at: datetime()})
