from collections import Counter

import pytest
from helpers import at, label, link, log_in, mixed_events, pay, shift

from ringfence.core.events import ListEdit, Outcome, Profile
from ringfence.core.home import Home
from ringfence.engine import first_load, graph_writer
from ringfence.engine.graph_writer import GraphWriter
from ringfence.engine.journal import Journal
from ringfence.graph.neo4j_keeper import Files, _Keeper
from ringfence.graph.neo4j_server import neo4j_for
from ringfence.graph.store import Store
from ringfence.server.outlet import outlet_for

IDS = ["007", "7", 'a "b", c', "x\\", '\\"', " ü;😀 ", ":ID", "true", '"']
TEXTS = [*IDS, "", "two\nlines\r\n", "\x1f\x00", "a\uffffb", "\ufeff\u2028\x85"]
NAMES = ["a b", "seq", "a:int", "a,b", '"q"', "f(x)", "{y}", "größe", "a.b", "end "]


def history():
    events = [label("p3", 0), label("never", 0), Outcome(time=at(0), id="p4", status="settled")]
    for n, text in enumerate(TEXTS):
        id, other, card = IDS[n % len(IDS)], IDS[n % 2], f"card_{n % 3:024}_00{n % 3}1"
        more = {"message": text, "attributes": {NAMES[n % len(NAMES)]: text}, "customer": other, "device": id}
        value = {"currency": "JPY", "base_minor": 7 + n, "base_currency": "EUR"} if n % 2 else {}
        events += [
            Profile(time=at(n), account=id, customer=id, bank=text, internal=n % 2 == 0, opened_at=at(-n * 9e4) + n),
            pay(id, other, 12.34 * n, n + 0.001, f"p{n}", card=card, latitude=1e-7 * n, **more, **value),
            pay(other, None, 3, 20 - n, f"p{n}", merchant=other, source="cards", **value),
            Outcome(time=at(n + 1), id=f"p{n}", status="settled"),
            log_in(id, n, device=other, ip="::1", biometrics={"pages": [1.0, 0.1 * n][: n % 3]}),
            shift(other, n, accounts=[id, other][: n % 3], systems=[id], role=text, megabytes=float(n)),
        ]
    events += [pay(None, "007", 5, 1), pay("007", None, 5, 2), link("7", "phone", "+49"), link("7", "card", "c")]
    events += [Outcome(time=at(30), id="p1", status="reversed", amount="2"), label("p2", 9, fraud_type="a\nb")]
    events += [Outcome(time=at(0), id="p5", status="declined"), label("007", 5, subject="account")]
    events += [ListEdit(time=at(6), kind="device", value="7", list="block", expires_at=at(9))]
    return events + [event for event in mixed_events(0) if type(event).__name__ != "Indicator"]


def contents(store):
    """`repr` tells 1 from 1.0, and one time zone from another."""

    def shown(properties):
        return repr(sorted(item for item in properties.items() if item[0] not in ("journalId", "writtenAt")))

    nodes = store.read("MATCH (n) RETURN elementId(n) AS id, labels(n) AS labels, properties(n) AS own")
    nodes = {row["id"]: (*sorted(row["labels"]), shown(row["own"])) for row in nodes}
    ties = store.read(
        "MATCH (a)-[r]->(b) RETURN elementId(a) AS a, elementId(b) AS b, type(r) AS t, properties(r) AS own"
    )
    found = Counter(nodes.values()) + Counter((r["t"], shown(r["own"]), nodes[r["a"]], nodes[r["b"]]) for r in ties)
    return found + Counter(map(shown, store.read("SHOW INDEXES YIELD type, labelsOrTypes, properties, state")))


@pytest.mark.long
def test_the_bulk_importer_writes_what_cypher_writes(graph, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(first_load, "FEWEST_EVENTS", 50)
    monkeypatch.setattr(first_load, "PART", 61)
    events, home = history(), Home(tmp_path / "a, b's home")
    files = Files(home)
    with neo4j_for(home) as neo4j:
        graph.add(events)
        with outlet_for(home, neo4j) as outlet, monkeypatch.context() as patch:
            outlet.add(events[:100], history=True)
            outlet.add(events[100:], history=True)
            # Cut short after one of the statements that the importer leaves.
            patch.setattr(GraphWriter, "catch_up", lambda writer, _: writer.write_batch())
            assert outlet.wait_for_graph() == 0
        assert "Cypher instead" not in capsys.readouterr().err
        assert not files.draft.exists() and not files.successor.exists()
        with Journal(home) as journal, Store(neo4j.address()) as store:
            monkeypatch.setattr(graph_writer, "Batch", None)
            assert GraphWriter(journal, store).catch_up(print) == (journal.head(), 0)
            ours, theirs = contents(store), contents(graph.store)
            assert (list(ours - theirs)[:3], list(theirs - ours)[:3]) == ([], [])

            # A graph that holds anything stays.
            with first_load.FirstLoad(home, journal, neo4j) as again:
                again.keep_up()
                assert not files.draft.exists()


def test_what_the_importer_cannot_take_goes_by_cypher(graph, neo4j, monkeypatch, capsys):
    class Lease:
        is_local, address = True, lambda _: neo4j

        def build_draft(self, _):
            return "it refused"

    monkeypatch.setattr(first_load, "FEWEST_EVENTS", 1)
    for payee, cause, stamp in (("b", "it refused", (1, 0)), ("too long" * 2000, "too long to index", (2, 1))):
        graph.store.write("MATCH (n) DETACH DELETE n")
        with outlet_for(graph.home, Lease()) as outlet:
            outlet.add([pay("a", payee, 1, 0, cause)], history=True)
            outlet.wait_for_graph()
        assert cause in capsys.readouterr().err
        assert graph.writer.stamp() == stamp and graph.one("RETURN COUNT { (:Transaction) }") == 1
        assert not Files(graph.home).draft.exists()


def test_a_change_of_database_that_was_cut_short_is_finished(tmp_path):
    files = Files(Home(tmp_path))
    before = ["data/databases/neo4j/new", "data/databases/system/own", "data/transactions/neo4j/old"]
    for path in (*before, "data/successor/transactions/neo4j/new", "draft/0/0.csv"):
        (files.root / path).mkdir(parents=True)
    _Keeper(files, "java", "jars")._take_successor()
    left = sorted(str(path.relative_to(files.root)) for path in files.root.glob("*/*/*/*"))
    assert left == [*before[:2], "data/transactions/neo4j/new"] and not files.draft.exists()
