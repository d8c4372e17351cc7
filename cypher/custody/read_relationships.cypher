MATCH (source)-[tie]->(target)
RETURN elementId(source), elementId(target), type(tie), properties(tie)
