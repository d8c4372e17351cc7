(NOT coalesce(case.status, 'open') IN ['dismissed', 'dissolved', 'merged'] OR coalesce(case.closedAt, case.openedAt) >= $before)
