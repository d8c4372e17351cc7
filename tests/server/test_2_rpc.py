from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path

import grpc
import pytest
from helpers import payment, settled

from ringfence.core.errors import Conflict, InvalidInput, NotFound
from ringfence.core.home import Home
from ringfence.proto import ringfence_pb2 as pb
from ringfence.proto.generate import generate
from ringfence.proto.ringfence_pb2_grpc import RingfenceStub
from ringfence.server.keys import Keys


def test_a_score_reflects_the_payment_just_before_it(client):
    batch = [payment(f"burst{n}", f"burst-payer{n}", "burst-payee", "400") for n in range(4)]
    last = client.score_batch(batch, include_subgraph=True)[-1]
    assert {"burst0", "burst1", "burst2"} <= {edge.transaction_id for edge in last.subgraph.edges}


def test_the_same_id_gets_the_first_answer_and_counts_once(running, client):
    before = client.status().journal_events
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(client.score, [payment("once")] * 16))
    assert answers == answers[:1] * 16
    assert client.status().journal_events == before + 1
    with pytest.raises(Conflict, match="another amount"):
        client.score(payment("once", amount="26"))
    client.score(payment("once", amount="26", source="cards"))
    settled(client)
    assert running.json("query", "MATCH (t:Transaction {transactionId: 'once'}) RETURN t.source AS s ORDER BY s") == [
        {"s": "cards"},
        {"s": "default"},
    ]


def test_a_payment_both_imported_and_scored_counts_once(running, client, tmp_path):
    moment = datetime(2025, 12, 1, tzinfo=UTC)
    scored = client.score(payment("scored-first", "old1", "old2", time=moment))
    lines = ["id,time,payer,payee,amount,currency", "older,2025-11-30,old1,old2,9,EUR"]
    lines += [f"{id},2025-12-01,old1,old2,25,EUR" for id in ("scored-first", "imported-first")]
    (file := tmp_path / "older.csv").write_text("\n".join(lines))
    assert running.json("import", file) == [{"added": {"payments": 2}, "already_known": 1, "rejected": 0}]

    # Older history is now in the live state, and has changed no past decision.
    assert client.score(payment("scored-first", "old1", "old2", time=moment)) == scored
    assert client.explain("scored-first").replayed_score == pytest.approx(scored.score, abs=1e-4)
    with pytest.raises(NotFound, match="never scored"):
        client.explain("imported-first")
    late = client.score(payment("imported-first", "old1", "old2", time=moment), include_subgraph=True)
    assert "older" in {edge.transaction_id for edge in late.subgraph.edges}
    assert client.score(payment("imported-first", "old1", "old2", time=moment)) == late
    settled(client)
    cypher = "MATCH (:Account {accountNumber: 'old1'})-[:PERFORMS]->(t) RETURN count(t) AS n, count(t.score) AS scored"
    assert running.json("query", cypher) == [{"n": 3, "scored": 2}]


def test_a_burst_is_answered_in_full(running, client):
    request, key = pb.ScoreRequest(payment=payment("burst")), Keys(Home(running.home)).own()
    with grpc.insecure_channel(client.status().grpc_address) as channel:
        score = RingfenceStub(channel).Score
        calls = [score.future(request, metadata=[("authorization", f"Bearer {key}")]) for _ in range(4000)]
        assert {call.result().id for call in calls} == {"burst"}


def test_a_dry_run_keeps_nothing(client):
    before, trial = client.status().journal_events, payment("dry", time=datetime.now(UTC))
    tried = client.score(trial, dry_run=True)
    assert client.status().journal_events == before
    assert client.score(trial).score == pytest.approx(tried.score, abs=1e-4)


def test_one_bad_item_does_not_fail_its_batch(client):
    good, bad, unnamed = client.score_batch([payment("good"), payment("bad", amount="NaN"), payment("")])
    assert (good.id, bad.field, unnamed.field) == ("good", "amount", "id")
    with pytest.raises(InvalidInput, match="more than 5000"):
        client.score_batch([payment("many")] * 5001)
    events = [
        pb.Event(link=pb.Link(account="alice", kind="device", value="d1")),
        pb.Event(session=pb.Session(id="s1", account="alice", device="d1")),
        pb.Event(label=pb.Label(subject="transaction", id="good", fraud=False)),
        pb.Event(outcome=pb.Outcome(id="good", status="settled")),
        pb.Event(outcome=pb.Outcome(id="good", status="settled")),
        pb.Event(label=pb.Label(subject="transaction", id="good")),
        pb.Event(),
    ]
    assert [getattr(result, "field", result) for result in client.ingest(events)] == [True] * 4 + [
        False,
        "fraud",
        "event",
    ]


def test_no_card_number_is_stored(running, client):
    number = "5555555555554444"
    client.score(payment("carded", card=number, message=f"my card {number}", attributes={"pan": number}))
    settled(client)
    files = [running.home.with_suffix(".log"), *(path for path in running.home.rglob("*") if path.is_file())]
    assert [path for path in files if number.encode() in path.read_bytes()] == []
    assert running.json("query", "find_payments", "-p", "lastFour=4444", "-p", "account=alice")[0]["id"] == "carded"


def test_secrets_are_private(running):
    assert {path.stat().st_mode & 0o077 for path in (running.home / "secrets").iterdir() if path.suffix != ".lock"} == {
        0
    }
    assert running.home.stat().st_mode & 0o077 == 0


def test_the_generated_code_is_up_to_date(tmp_path):
    generate(tmp_path)
    assert (tmp_path / "ringfence_pb2.pyi").read_text() == Path(pb.__file__).with_suffix(".pyi").read_text()
