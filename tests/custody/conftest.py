import pytest
from keeping import use_as_outside


@pytest.fixture
def kept(graph, neo4j, monkeypatch):
    """`graph`, which commands in this process reach as an outside Neo4j."""
    use_as_outside(neo4j, monkeypatch)
    return graph
