"""Always an answer, and answered means stored. These run late: they kill parts of the service."""

import psutil
import pytest
from helpers import alive, descendant, payment, settled, wait_until

from ringfence.core.home import Home
from ringfence.graph.neo4j_server import Neo4jLease
from ringfence.proto import ringfence_pb2 as pb
from ringfence.server.client import Client


def count(running, id):
    return running.json("query", "RETURN COUNT { (:Transaction {transactionId: $id}) } AS n", "-p", f"id={id}")[0]["n"]


def cites(decision):
    return {edge.transaction_id for edge in decision.subgraph.edges}


def test_the_engine_has_the_priority_of_the_server(running):
    assert descendant(running, "Replica").nice() == psutil.Process(running.server.pid).nice()


def test_a_second_serve_is_refused(running):
    assert "in use" in running("serve", code=1).stderr


def test_a_frozen_engine_gives_degraded_answers_and_then_catches_up(running, client, ask):
    running("list", "block", "account", "crook")
    client.ingest([pb.Event(label=pb.Label(subject="account", id="frozen", fraud=True))])
    engines = [
        p for p in psutil.Process(running.server.pid).children(recursive=True) if "Replica" in " ".join(p.cmdline())
    ]
    try:
        for engine in engines:
            engine.suspend()
        late, blocked = (
            client.score(payment(f"to-{payee}", "f1", payee, "400"), timeout_s=2) for payee in ("frozen", "crook")
        )
    finally:
        for engine in engines:
            engine.resume()
    assert [(d.degraded, d.action) for d in (late, blocked)] == [(True, "allow"), (True, "block")]
    after = client.score(payment("thawed", "f1", "frozen2", "400"), include_subgraph=True)
    assert not after.degraded and {"to-frozen", "to-crook"} <= cites(after)
    assert client.score(payment("to-frozen", "f1", "frozen", "400")) == late
    wait_until(lambda: client.status().awaiting_rescore == 0)
    settled(client)
    cypher = "MATCH (t:Alert {transactionId: 'to-frozen'})-->(:Case) RETURN "
    assert ask(f"{cypher}[t.action, t.calledFor, t.degraded, t.score > 0] AS s") == [
        {"s": ["allow", "review", True, True]}
    ]


def test_a_killed_engine_is_replaced(running, client):
    client.score(payment("before-kill", "k1", "k2", "400"))
    for process in psutil.Process(running.server.pid).children(recursive=True):
        if "Replica" in " ".join(process.cmdline()):
            process.kill()
    after = client.score(payment("after-kill", "k2", "k3", "390"), include_subgraph=True)
    assert not after.degraded and "before-kill" in cites(after)


@pytest.mark.long
def test_scoring_goes_on_while_neo4j_is_down(running, client):
    own = (p for p in psutil.Process().children(recursive=True) if p.name() == "java" and p.status() != "zombie")
    next(process for process in own if f"--home-dir={running.home}/neo4j" in process.cmdline()).kill()
    assert not client.score(payment("no-graph")).degraded
    wait_until(lambda: client.status().problems)
    settled(client)
    assert count(running, "no-graph") == 1


def test_a_new_model_waits_to_be_promoted_and_old_decisions_still_replay(running, client):
    old = client.score(payment("under-v1"))
    assert running.json("train", "--effort", 0.05, "--without", "gnn,behavior")[0]["live"] is False
    assert {"app", "pos"} <= running.json("model", "show", "v2")[0]["quality"]["channels"].keys()
    running("model", "promote", "v2")
    assert client.score(payment("under-v2")).model_version == "v2"
    assert client.explain("under-v1").replayed_score == pytest.approx(old.score, abs=1e-4)
    assert "no model 'v9'" in running("model", "promote", "v9", code=1).stderr


def test_answers_outlive_a_killed_server(running, client, request):
    request.addfinalizer(Neo4jLease(Home(running.home)).close)  # spares Neo4j a restart
    answer, started = client.score(payment("last-words")), psutil.Process(running.server.pid).children(recursive=True)
    # Ray's two agents take another minute to give up.
    started = [process for process in started if "Agent" not in " ".join(process.cmdline())]
    running.server.kill()
    running.server.wait()

    wait_until(lambda: not alive(started))
    assert running.json("status", code=1)[0]["ready"] is False
    running.start()
    with Client.for_home(running.home) as restarted:
        assert restarted.score(payment("last-words")) == answer
        assert restarted.explain("last-words").replayed_score == pytest.approx(answer.score, abs=1e-4)
        settled(restarted)
    assert count(running, "last-words") == 1


def test_past_decisions_replay(running):
    """By now the home has seen imports, restarts, policies, list edits, degraded answers and two models."""
    results = running.json(
        "replay", "scored-first", "imported-first", "too-late", "under-rule", "to-crook", "--last", 40
    )
    assert all(result["matches"] for result in results)
    assert all(
        len({result["stored"][field] for result in results}) > 1
        for field in ("model_version", "policy_version", "degraded")
    )
