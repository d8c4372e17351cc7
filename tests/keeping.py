"""Ways to fill a home without its service, and to see all that it holds."""

from collections import Counter

from ringfence.core.decision import Components, Decision
from ringfence.engine.imports import recorded_import
from ringfence.engine.journal import Entry
from ringfence.server.outlet import outlet_for


def use_as_outside(neo4j, monkeypatch):
    monkeypatch.setenv("NEO4J_URI", neo4j.uri)
    monkeypatch.setenv("NEO4J_PASSWORD", neo4j.password)


def imported(graph, events, *files):
    with outlet_for(graph.home) as outlet:
        with recorded_import(graph.home, files):
            results = outlet.add(events, history=True)
        outlet.rebuild()
    assert graph.writer.catch_up(print).set_aside == 0
    return results


def answered(graph, event, action="allow", reasons=(), subgraph=None):
    fields = {"score": 50.0, "components": Components(), "model_version": "baseline", "subgraph": subgraph}
    decision = Decision(id=event.id, action=action, called_for=action, reasons=list(reasons), **fields)
    graph.journal.append([Entry(graph.journal.head() + 1, event, decision)])
    assert graph.writer.catch_up(print).set_aside == 0


def picture(store, without=("Ringfence", "Rebuild")):
    """Every node and relationship, with no ids of Neo4j's own."""

    def spelled(properties):
        return repr(sorted(item for item in properties.items() if item != ("fraudsReceived", 0)))

    nodes = {
        row["id"]: f"{sorted(row['labels'])} {spelled(row['properties'])}"
        for row in store.read("MATCH (n) RETURN elementId(n) AS id, labels(n) AS labels, properties(n) AS properties")
        if not set(without) & set(row["labels"])
    }
    ties = store.read(
        "MATCH (a)-[r]->(b) RETURN elementId(a) AS a, elementId(b) AS b, type(r) AS t, properties(r) AS p"
    )
    return Counter([*nodes.values(), *(f"{nodes[r['a']]} -{r['t']} {spelled(r['p'])}-> {nodes[r['b']]}" for r in ties)])


def left_in_files(folder, words):
    contents = {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    return {(path.name, word) for path, content in contents.items() for word in words if word.encode() in content}


def left_in_graph(store, words):
    return {(line, word) for line in picture(store, ()) for word in words if word in line}
