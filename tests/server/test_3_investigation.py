import csv
import json
import runpy

import pytest
from helpers import ROOT, payment, settled, shared, wait_until

from ringfence.cases.bloom import perspective
from ringfence.cases.queries import run_query
from ringfence.core.errors import NotFound
from ringfence.graph import schema
from ringfence.graph.neo4j_server import Neo4jAddress
from ringfence.graph.store import Store
from ringfence.proto import ringfence_pb2 as pb


@pytest.fixture
def store(running, client):
    settled(client)
    with Store(Neo4jAddress(**running.json("neo4j", "info")[0])) as store:
        yield store


def risk(client, account):
    return client.score(payment("trial", "someone", account), dry_run=True).score


def test_a_verdict_written_in_cypher_changes_scores_and_can_be_corrected(running, client, store):
    client.score(payment("to-suspect", "x1", "suspect"))
    settled(client)
    before = risk(client, "suspect")
    store.write("MATCH (a:Account {accountNumber: 'suspect'}) SET a.note = 'mine', a:Watched")
    store.write("CREATE (:Verdict {subject: 'account', id: 'suspect', fraud: true, author: 'ana'})")
    store.write("CREATE (:Verdict {subject: 'account', id: 'typo', fraud: true, author: 'ana'})")
    wait_until(lambda: risk(client, "suspect") > 10 * before)
    assert client.score(payment("after-verdict", "x2", "suspect")).action == "review"
    problems = "MATCH (v:PastVerdict) WHERE v.problem IS NOT NULL RETURN v.problem AS problem"
    assert wait_until(lambda: store.read(problems)) == [{"problem": "There is no account 'typo'"}]

    running("clear", "account", "suspect", "--author", "ben")
    assert "payee_confirmed" not in {r.code for r in client.score(payment("cleared", "x3", "suspect")).reasons}
    cypher = """MATCH (a:Watched)<-[:ABOUT]-(l:Label) WITH a, l ORDER BY l.seq
        RETURN a.note AS note, a.fraud AS fraud, collect(l.author) AS by"""
    assert store.read(cypher) == [{"note": "mine", "fraud": False, "by": ["ana", "ben"]}]
    with pytest.raises(NotFound):
        client.judge(pb.Verdict(subject="transaction", id="typo", fraud=True))


def test_a_verdict_on_a_ring_spares_its_victims_and_can_be_undone(running, client, store):
    def members(ring):
        return run_query(store, "ring_members", {"ring": ring}).rows

    ring = next(r["ring"] for r in running.json("rings") if any(m["role"] == "victim" for m in members(r["ring"])))
    assert "victim" not in {row["role"] for row in run_query(store, "ring_freeze_list", {"ring": ring}).rows}
    before, timeline = members(ring), run_query(store, "ring_timeline", {"ring": ring}).rows
    assert [row["date"] for row in timeline] == sorted(row["date"] for row in timeline)
    store.write("MATCH (r:Ring {ringId: $ring}) SET r.note = 'mine'", ring=ring)
    state = """MATCH (r:Ring {ringId: $ring})-->(c:Case)
        RETURN [r.status, c.status, r.note, COUNT { (r)<-[:MEMBER_OF|WAS_MEMBER_OF]-({fraud: true}) }] AS state"""
    guilty = sum(member["role"] != "victim" for member in before)

    assert client.judge(pb.Verdict(subject="ring", id=ring, fraud=True)) == len(timeline) + guilty
    settled(client)
    assert store.read(state, ring=ring) == [{"state": ["active", "confirmed", "mine", guilty]}]
    assert all(not member["fraud"] for member in members(ring) if member["role"] == "victim")
    running("clear", "ring", ring)
    settled(client)
    assert store.read(state, ring=ring) == [{"state": ["dissolved", "dismissed", "mine", 0]}]
    running("confirm", "ring", ring)
    settled(client)
    assert store.read(state, ring=ring) == [{"state": ["active", "confirmed", "mine", guilty]}]


def test_a_victims_call(running, client, tmp_path):
    client.score_batch(
        [
            payment("other-victim", "v2", "scammer", "80", payee_bank="NORD"),
            payment("called-about", "v1", "scammer", "500", payee_bank="NORD"),
            payment("onward", "scammer", "runner", "300", payer_bank="NORD", payee_bank="../SUED"),
        ]
    )
    (report,) = running.json("report-scam", "called-about", "--out", tmp_path)
    assert (report["blocked"], [victim["account"] for victim in report["other_victims"]]) == (["NORD:scammer"], ["v2"])
    recalls = [
        row for path in sorted(tmp_path.glob("*.csv")) for row in csv.DictReader(path.open(encoding="utf-8-sig"))
    ]
    assert [(row["bank"], row["payment"], row["amount_to_recall"]) for row in recalls] == [
        ("../SUED", "onward", "300.0"),
        ("NORD", "called-about", "500.0"),
    ]
    assert {"case": report["case"], "moneyAtRisk": 500}.items() <= next(
        case for case in running.json("query", "cases", "-p", "limit=500") if case["kind"] == "victim_report"
    ).items()
    blocked = client.score(payment("too-late", "v3", "scammer", payee_bank="NORD"))
    assert (blocked.action, blocked.reasons[0].code) == ("block", "block_list") and blocked.subgraph.edges
    running("list", "remove", "account", "NORD:scammer")
    assert client.score(payment("unblocked", "v3", "scammer", payee_bank="NORD")).action != "block"


def test_all_of_blooms_cypher_runs_and_returns_paths(client, store):
    (sample,) = store.read(
        "MATCH (a:Account)-[:MEMBER_OF {role: 'collector'}]->(r:Ring)<-[:PART_OF]-(t) "
        "RETURN a.accountNumber AS account, r.ringId AS ring, t.transactionId AS id, "
        "[elementId(a), elementId(r), elementId(t)] AS nodes LIMIT 1"
    )
    client.score(payment("lately", sample["account"]))
    settled(client)
    values = sample | {"least": 2, "risk": 50.0, "dormantDays": 1.0, "status": "open", "name": "Dridex"}
    entries, found = [*perspective()["templates"], *perspective()["sceneActions"]], set()
    for entry in entries:
        with store.transaction() as transaction:
            paths = transaction.run(entry["cypher"], values).value()
        assert all(path.relationships for path in paths)
        found |= {entry.get("text")} if paths else set()
    assert {"rings above $risk", "money trail from $account", "members of ring $ring"} <= found


def test_the_perspective_knows_everything_that_is_in_the_graph(store):
    types = {row["relationshipType"] for row in store.read("CALL db.relationshipTypes()")}
    assert types <= set(schema.RELATIONSHIPS)
    cypher = "MATCH (n) WHERE NOT n:Event RETURN DISTINCT labels(n)[0] AS label"
    assert {row["label"] for row in store.read(cypher)} - {
        "Ringfence",
        "PastVerdict",
        "Threat",
        "ThreatName",
        "Tally",
        "Note",
    } <= set(schema.CAPTIONS)


def test_the_perspective_has_the_shape_of_a_real_export(running, tmp_path):
    def compare(ours, theirs, where):
        if isinstance(theirs, dict) and not where.endswith(("labels", "relationshipTypes")):
            assert set(ours) == set(theirs), where
            for name in theirs:
                compare(ours[name], theirs[name], f"{where}.{name}")
        elif isinstance(theirs, list) and theirs:
            for item in ours:
                compare(item, theirs[0], f"{where}[]")
        elif theirs is not None and ours is not None:
            assert type(ours) is type(theirs) or {type(ours), type(theirs)} == {int, float}, where

    running("bloom", tmp_path / "p.json")
    real = json.loads(shared("formats/bloom/ricgraph_2.7.0.json").read_text())
    compare(json.loads((tmp_path / "p.json").read_text()), real, "perspective")


def test_the_notebook_example(running, client, monkeypatch):
    settled(client)
    for name, value in running.json("neo4j", "info")[0].items():
        monkeypatch.setenv(f"NEO4J_{name.upper()}", value)
    result = runpy.run_path(str(ROOT / "docs/examples/notebook.py"))
    assert (
        list(result["by_driver"].ring)
        == list(result["by_py2neo"].ring)
        == [row["ring"] for row in running.json("rings")]
    )
