"""History in, payments scored. These run first: they need the home as it was imported."""

import numpy as np
import pandas as pd
import pytest
from helpers import LIVE_FROM, all_payments, settled

from ringfence.core.home import Home
from ringfence.engine.engine import Engine
from ringfence.engine.model import load_model


def test_importing_twice_changes_nothing(running, client, bank):
    before = client.status().journal_events
    (again,) = running.json("import", bank / "history")
    assert again == {"added": {}, "already_known": sum(running.imported["added"].values()), "rejected": 0}
    assert client.status().journal_events == before


def test_the_service_scores_as_a_backtest_does(running, client, bank, bank_rows):
    decisions = running.json("score", bank / "live")
    engine = Engine(load_model(Home(running.home), "v1"))
    engine.apply(bank_rows)
    offline = engine.payments.score(all_payments(engine)[engine.index.payments["time"] >= LIVE_FROM * 10**6]).log_odds
    live = np.array([d["bias"] + d["components"]["behavior"] + d["components"]["graph"] for d in decisions])
    assert np.mean(abs(live - offline) > 1e-5) < 0.001
    assert all((d["subgraph"] is None) == (d["action"] == "allow") and not d["degraded"] for d in decisions)

    fraud = pd.read_parquet(bank / "live/truth.parquet").fraud
    assert np.median(live[fraud]) > np.quantile(live[~fraud], 0.9)
    assert running.json("score", bank / "live") == decisions

    settled(client)
    worst = max(decisions, key=lambda decision: decision["score"])
    (explained,) = running.json("explain", worst["id"])
    assert {name: explained[name] for name in worst} == worst
    assert explained["replayed_score"] == pytest.approx(worst["score"], abs=1e-3)
    added = sum(reason["contribution"] for reason in explained["contributions"])
    assert added == pytest.approx(worst["components"]["behavior"] + worst["components"]["graph"], abs=1e-4)

    own, *evidence = running.json("query", "evidence", "--param", f"id={worst['id']}")
    assert (own["score"], own["action"]) == (worst["score"], worst["action"])
    assert [row["weight"] for row in evidence] == [edge["weight"] for edge in worst["subgraph"]["edges"]]
    assert evidence and all(row["date"] <= own["date"] for row in evidence)
    assert len(running.json("query", worst["subgraph"]["cypher"])) > len(evidence)


def test_entities_carry_their_risk(running, client):
    settled(client)
    cypher = "MATCH (a:Account) WHERE EXISTS { (a)-[:PERFORMS]->() } RETURN count(a) AS n, count(a.graphRisk) AS rated"
    (row,) = running.json("query", cypher)
    assert row["n"] == row["rated"] > 400


def test_rings_are_the_simulated_schemes_and_no_payroll(running, client, bank):
    settled(client)
    rings = running.json("rings")
    assert len(rings) >= 10 and [ring["inside"] for ring in rings] == sorted(
        (ring["inside"] for ring in rings), reverse=True
    )
    cypher = "MATCH (t)-[:PART_OF]->(:Ring {status: 'active'}) RETURN t.transactionId AS id"
    truth = pd.read_parquet(bank / "all/truth.parquet").set_index("id").fraud
    assert truth[[row["id"] for row in running.json("query", cypher)]].mean() > 0.85
    payrolls = (
        "MATCH (a:Account) WHERE COUNT { (a)-[:PAID]->(:Account) } > 50 RETURN COUNT { (a)-[:MEMBER_OF]->() } AS rings"
    )
    assert {row["rings"] for row in running.json("query", payrolls)} == {0}
    cases = "MATCH (r:Ring) RETURN collect(DISTINCT COUNT { (r)-[:SUBJECT_OF]->(:Case) }) AS counts"
    assert running.json("query", cases) == [{"counts": [1]}]
