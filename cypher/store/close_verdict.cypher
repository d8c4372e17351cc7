MATCH (verdict:Verdict) WHERE elementId(verdict) = $node
REMOVE verdict:Verdict
SET verdict:PastVerdict, verdict.labels = $labels, verdict.problem = $problem
