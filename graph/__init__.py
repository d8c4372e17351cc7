"""The entity graph: the Neo4j store, the live index, graph features and ring finding."""
