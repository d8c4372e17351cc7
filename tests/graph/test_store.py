import pytest
from helpers import at, label, link, pay, shift

from ringfence.core.errors import RingfenceError, Unavailable
from ringfence.core.events import ListEdit, ModelChange, Outcome, Profile, Rebuild, Session
from ringfence.core.home import Home
from ringfence.engine.graph_writer import GraphWriter
from ringfence.engine.journal import Journal

NASTY = "x'}) DETACH DELETE n // <b>=1+1 ü \\u0027"


def journaled(graph):
    return [(entry.seq, entry.event) for entry in graph.journal.entries(0, 10**6)]


def test_history_reads_back_as_it_went_in(graph):
    detail = {
        "card": "card_0123456789abcdef01234567_1111",
        "device": "d",
        "ip": "::1",
        "customer": "c",
        "latitude": 0.0,
    }
    graph.add(
        [
            label("p", 0, fraud_type="scam", author="ana"),
            Profile(time=at(0), account="007", customer="c", bank="B", internal=False, opened_at=at(0) + 7),
            link("007", "phone", "+49"),
            Session(
                id="s",
                time=at(1) + 1,
                account="007",
                device="d",
                ip="::1",
                attributes={"os": "x"},
                biometrics={"pages": [1.5]},
            ),
            shift("e", 1, accounts=["007"], systems=[NASTY], megabytes=0.0, amount_minor=5, currency="EUR"),
            pay(
                "007",
                NASTY,
                12.34,
                2,
                "p",
                currency="EUR",
                message=NASTY,
                attributes={"a b": NASTY, "seq": "1"},
                **detail,
            ),
            pay("007", None, 0, 1, "check", merchant="007", source="cards", stamped=True),
            pay(None, "007", 50, 3),
            Outcome(time=at(4), id="p", status="reversed", amount="2.34"),
            label("007", 5, False, "account"),
            ListEdit(time=at(6), kind="device", value="d", list="block", expires_at=at(9)),
            Rebuild(time=at(7), through=3),
            ModelChange(time=at(8), version="v1"),
        ]
    )
    graph.store.write("MATCH (n) SET n.note = 'seen', n:Watched")
    assert list(graph.store.history(graph.journal.head())) == journaled(graph)
    assert graph.one("MATCH (t:Transaction {transactionId: 'p'}) RETURN [t.fraud, t.netMinor]") == [True, 1000]
    assert graph.one("MATCH (a {accountNumber: '007'}), (m {merchantId: '007'}) RETURN a <> m")


def test_summaries_count_only_money_that_moved(graph):
    summary = "MATCH ()-[p:PAID]->() RETURN collect([p.count, p.amountMinor])"
    graph.add([pay("a", "b", 0.1, 0, "p1"), pay("a", "b", 0.2, 1, "p2"), pay("a", "b", 5, 2, "p3")])
    graph.add([Outcome(time=at(3), id="p3", status="declined")])
    assert graph.one(summary) == [[2, 30]]
    graph.add([Outcome(time=at(4), id=id, status="reversed") for id in ("p1", "p2")])
    assert graph.one(summary) == []


def test_a_corrected_label_stands(graph):
    graph.add([pay("a", "b", 1, 0, "p"), label("p", 1), label("b", 1, subject="account")])
    graph.add([label("p", 2, False), label("b", 2, False, "account")])
    assert graph.one("MATCH (t:Transaction)-->(b) RETURN [t.fraud, b.fraud, b.fraudsReceived]") == [False, False, 0]


def test_a_batch_is_written_once(graph):
    graph.add([pay("a", "b", 1, 0)])
    with pytest.raises(Unavailable, match="cursor"):
        graph.store.append(graph.journal.id, 0, 1, [("UNWIND $rows AS row CREATE (:Transaction)", [1])])
    assert graph.one("RETURN COUNT { (:Transaction) }") == 1


def test_an_emptied_database_is_filled_again(graph):
    graph.add([pay("a", "b", 1, 0), pay("b", "c", 1, 1)])
    graph.store.write("MATCH (n) DETACH DELETE n")
    with pytest.raises(Unavailable, match="empty"):
        graph.writer.write_batch()
    graph.writer.catch_up(print)
    assert list(graph.store.history(2)) == journaled(graph)


def test_an_event_that_neo4j_refuses_is_set_aside_and_the_rest_go_on(graph):
    graph.journal_only([pay("a", "b", 1, 0), pay("a", "too long to index" * 1000, 1, 1, "bad"), pay("b", "c", 1, 2)])
    assert graph.writer.catch_up(print) == (3, 1)
    assert graph.one("MATCH (n:SetAside) RETURN n.seq") == 2
    assert graph.one("RETURN COUNT { (:Transaction) }") == 2


def test_other_peoples_data_is_left_alone(graph, tmp_path):
    graph.store.write("CREATE (:Movie)")
    graph.journal_only([pay("a", "b", 1, 0)])
    with pytest.raises(RingfenceError, match="something other than Ringfence"):
        graph.writer.catch_up(print)
    assert graph.one("RETURN COUNT { () }") == 1
    graph.store.write("MATCH (n) DELETE n")
    graph.writer.catch_up(print)
    with Journal(Home(tmp_path / "other")) as other, pytest.raises(RingfenceError, match="another Ringfence home"):
        GraphWriter(other, graph.store).stamp()


def test_a_later_schema_is_refused(graph):
    graph.add([])
    graph.store.write("MATCH (stamp:Ringfence) SET stamp.schemaVersion = 99")
    with pytest.raises(RingfenceError, match="format version 99"):
        graph.writer.stamp()


def test_the_local_server_reports_no_usage_and_stays_on_loopback(graph):
    settings = {row["name"]: row["value"] for row in graph.store.read("SHOW SETTINGS YIELD name, value")}
    assert settings["dbms.usage_report.enabled"] == settings["client.allow_telemetry"] == "false"
    assert settings["server.bolt.listen_address"].startswith("127.0.0.1:")
