from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from helpers import Command, at, engine_with, label, link, pay, rows_of
from sklearn.metrics import average_precision_score

from ringfence.core.events import Outcome, Rebuild
from ringfence.core.rows import PAYMENT_LABEL
from ringfence.core.teams import Team
from ringfence.engine.engine import Engine
from ringfence.training import fit as fitting
from ringfence.training.examples import choose_examples
from ringfence.training.federation import MOST_NETWORKS, NETWORKS
from ringfence.training.quality import measure_quality
from ringfence.training.recipe import Recipe
from ringfence.training.trainer import read_history


def test_only_matured_or_labelled_payments_are_learned_from():
    declined = [Outcome(time=at(3), id=id, status="declined") for id in ("declined", "declined fraud")]
    events = [pay("a", "b", 1, 0, id) for id in ("old", "declined", "declined fraud", "corrected")]
    events += [*declined, pay("a", "b", 1, 90, "young"), pay("a", "b", 1, 90, "young fraud")]
    events += [*(label(id, 91) for id in ("declined fraud", "young fraud", "corrected")), label("corrected", 92, False)]
    examples = choose_examples(engine_with(events).index, rows_of(events), at(50), np.random.default_rng(0))
    assert dict(zip(examples.payments.tolist(), examples.fraud.tolist(), strict=True)) == {
        0: False,
        2: True,
        3: False,
        5: True,
    }


def test_training_leaves_out_what_the_live_engine_has_let_go():
    events = [pay("a", "b", 1, 0), link("a", "card", "c"), pay("a", "b", 1, 9)]
    events += [Rebuild(time=at(10), through=3, since=at(5)), pay("a", "b", 1, 1, "late")]
    rows, _ = read_history(SimpleNamespace(history=lambda _: enumerate(events, 1)), 5)
    assert rows["seq"].tolist() == [2, 3, 5]


class Noting(Team):
    federated, names = True, []

    def combiner(self, name):
        self.names.append(name)
        return super().combiner(name)


@pytest.mark.long
def test_the_meta_learner_sees_each_network_only_on_rows_it_was_not_fitted_on(bank_rows, monkeypatch):
    fitted_on, scored = [], []
    fit_network, measure = fitting.fit_network, fitting.gnn.GnnScorer.measure

    def noting_fit(index, lesson, *rest):
        fitted_on.append(set(lesson.around.payments.tolist()))
        return fit_network(index, lesson, *rest)

    def noting_measure(self, payments):
        scored.append(set(payments.tolist()))
        return measure(self, payments)

    monkeypatch.setattr(fitting, "fit_network", noting_fit)
    monkeypatch.setattr(fitting.gnn.GnnScorer, "measure", noting_measure)
    fitting.fit_model(bank_rows, bank_rows["time"].max(), Recipe(effort=0.05), print, team=Noting())
    assert Noting.names == [name for name in NETWORKS if "planted" not in name], "sites rely on this order"
    assert len(Noting.names) == MOST_NETWORKS
    del scored[3:]  # afterwards, the finished model scores the latest traffic
    assert len(scored) == 3 and all(
        rows and rows.isdisjoint(seen) for rows, seen in zip(scored, fitted_on, strict=True)
    )


@pytest.mark.long
def test_with_no_labels_it_still_ranks_fraud_and_gives_no_probability(bank, bank_rows):
    rows = bank_rows[bank_rows["kind"] != PAYMENT_LABEL]
    model = fitting.fit_model(rows, rows["time"].max(), Recipe(effort=0.1), print)
    engine, fraud = Engine(model), pd.read_parquet(bank / "all/truth.parquet").fraud
    engine.apply(rows)
    log_odds = engine.payments.score(np.arange(len(fraud), dtype=np.int32)).log_odds
    assert not model.gives_probability and average_precision_score(fraud, log_odds) > 5 * fraud.mean()


@pytest.mark.parametrize("seed", range(3))
def test_quality_agrees_with_scikit_learn(seed):
    random = np.random.default_rng(seed)
    fraud = random.random(5000) < 0.05
    scores = np.round(fraud + random.normal(size=5000), 1)
    quality = measure_quality(scores, fraud * 1.0, np.ones(5000), random.integers(30, size=5000))
    value, low, high = quality.average_precision
    assert low < value < high and value == pytest.approx(average_precision_score(fraud, scores))


def test_backtest(bank, tmp_path):
    (data := tmp_path / "data").mkdir()
    payments = pd.read_parquet(bank / "all/transactions.parquet")
    payments.assign(Old_Score=payments.amount, payee="<b>" + payments.payee).to_parquet(data / "transactions.parquet")
    for name in ("labels.parquet", "SIMULATED"):
        (data / name).write_bytes((bank / "all" / name).read_bytes())
    command, out = Command(tmp_path / "home"), tmp_path / "out"
    options = ["--train-until", "2025-12-15", "--effort", 0.2, "--without", "gnn", "--bank-score", "Old Score"]
    (summary,) = command.json("backtest", data, "--out", out, *options)
    scores, rings = (pd.read_parquet(out / f"{name}.parquet") for name in ("scores", "rings"))
    assert list(scores.id) == list(payments.id[payments.time >= "2025-12-15"])
    assert list(scores) == ["id", "score", "action", "behavior", "graph", "threat", "sequence", "line"]
    assert list(rings) == ["ring_id", "account", "role"] and rings.ring_id.nunique() == summary["rings"] > 0
    page = (out / "report.html").read_text()
    assert all(
        text in page for text in ("simulated data", "own score", "Rules and regression", "Calibration", "&lt;b&gt;A")
    )
    assert summary["average_precision"] > 0.3 and "src=" not in page and "<b>A" not in page
    assert not command.home.exists()
    assert "--train-until" in command("backtest", data, "--out", out, "--train-until", "2020-01-01", code=1).stderr
