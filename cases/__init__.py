"""After the decision: explanations and investigations."""
