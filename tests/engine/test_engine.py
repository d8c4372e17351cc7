"""Invariants 1 and 2, and the contract that every scorer keeps."""

import json

import numpy as np
import pytest
from helpers import all_payments, engine_with, pay, random_events, rows_of

from ringfence.core.errors import RingfenceError
from ringfence.core.home import Home
from ringfence.core.rows import PAYMENT
from ringfence.engine.answers import MOST_EDGES, Answerer
from ringfence.engine.engine import Engine
from ringfence.engine.model import load_model, save_model


def stepped(model, rows, size):
    engine = Engine(model)
    parts = [engine.step(part, part["kind"] == PAYMENT) for part in np.split(rows, range(size, len(rows), size))]
    return np.concatenate([part.signals for part in parts]), np.concatenate([part.log_odds for part in parts])


def test_cutting_off_the_tail_changes_no_earlier_score(model, bank_rows):
    whole, head = (stepped(model, rows, len(rows)) for rows in (bank_rows, bank_rows[: len(bank_rows) * 2 // 3]))
    np.testing.assert_allclose(whole[0][: len(head[0])], head[0], rtol=1e-5, atol=1e-5)
    assert np.mean(abs(whole[1][: len(head[1])] - head[1]) > 1e-5) < 0.001


@pytest.mark.parametrize("size", [1, 7])
def test_batch_size_changes_nothing(model, size):
    rows = rows_of(random_events(size, 300))
    np.testing.assert_allclose(stepped(model, rows, size)[0], stepped(model, rows, len(rows))[0], rtol=1e-5, atol=1e-5)


def test_the_same_seed_gives_the_same_model(model, fit):
    again = fit()
    assert [network.onnx for network in again.networks] == [network.onnx for network in model.networks]
    np.testing.assert_array_equal(again.fusion.trees.shap, model.fusion.trees.shap)


def test_a_staged_payment_scores_as_it_would_and_leaves_no_trace(model):
    engine, rows = Engine(model), rows_of([*random_events(0), pay("new", "newer", 5, 2000, device="new")])
    staged = []
    for row in np.split(rows, len(rows)):
        if row["kind"] == PAYMENT:
            staged.append(engine.measure(engine.stage(np.concatenate([rows[-1:], row])))[1])
        engine.apply(row)
    np.testing.assert_allclose(staged, stepped(model, rows, len(rows))[0], rtol=1e-5, atol=1e-5)


def test_every_scorer_keeps_the_contract(model):
    odd = [pay("a1", "a1", 5, 2000), pay(None, "a1", 5, 2001), pay("a1", None, 0, 2001), pay("a2", "a1", 1e12, 1)]
    engine = engine_with([*random_events(0), *odd], model)
    for scorer in engine.scorers:
        values = scorer.measure(all_payments(engine))
        assert values.shape == (engine.index.payment_count, len(scorer.signals)) and values.dtype == np.float32
        assert not np.isinf(values).any(), scorer.part
        assert scorer.measure(all_payments(engine)[:0]).shape == (0, len(scorer.signals))
        np.testing.assert_allclose(scorer.measure(all_payments(engine)[::-1].copy())[::-1], values, atol=1e-5)


def test_answers_add_up_and_cite_only_earlier_events(model, bank_rows):
    engine = Engine(model)
    engine.apply(bank_rows)
    scores = engine.score(all_payments(engine)[-400:])
    answers = Answerer(engine).answers(scores, np.ones(400, bool))
    for answer, seq in zip(answers, engine.index.payments["seq"][-400:], strict=True):
        decision = answer.decision
        log_odds = decision.bias + decision.components.behavior + decision.components.graph
        assert decision.score == pytest.approx(100 / (1 + np.exp(-log_odds)))
        assert len(decision.reasons) == 5 and decision.components.threat is None
        assert len(answer.evidence) <= MOST_EDGES and all(0 < edge[0] < seq for edge in answer.evidence)


def test_a_stored_model_scores_the_same_and_holds_no_pickle(model, tmp_path):
    home, rows = Home(tmp_path), rows_of(random_events(0))
    assert [save_model(home, model), save_model(home, model)] == ["v1", "v2"]
    np.testing.assert_array_equal(stepped(load_model(home, "v1"), rows, 999)[1], stepped(model, rows, 999)[1])
    assert {path.suffix for path in (tmp_path / "models" / "v1").iterdir()} == {".json", ".onnx", ".safetensors"}

    (tmp_path / "models" / "v1" / "gnn0.onnx").write_bytes(b"torn")
    with pytest.raises(RingfenceError, match="damaged"):
        load_model(home, "v1")
    manifest = tmp_path / "models" / "v2" / "model.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format": 99}))
    with pytest.raises(RingfenceError, match="format version 99"):
        load_model(home, "v2")
