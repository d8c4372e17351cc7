"""Invariants 1 and 2, and the contract that every scorer keeps."""

import json

import numpy as np
import pytest
from helpers import all_payments, engine_with, log_in, mixed_events, pay, rows_of, shift

from ringfence.core.errors import RingfenceError
from ringfence.core.home import Home
from ringfence.core.rows import PAYMENT, SESSION, STAFF, heads, to_rows
from ringfence.engine.answers import Answerer
from ringfence.engine.citing import MOST_EDGES
from ringfence.engine.engine import Engine
from ringfence.engine.model import load_model, save_model
from ringfence.training.fit import fit_model
from ringfence.training.recipe import Recipe

every_kind = pytest.mark.parametrize("kind", [PAYMENT, SESSION, STAFF])


def stepped(model, rows, size, kind=PAYMENT):
    engine = Engine(model)
    parts = [engine.step(part, part["kind"][heads(part)] == kind) for part in np.split(rows, heads(rows)[size::size])]
    parts = [part[kind] for part in parts if part]
    return np.concatenate([part.signals for part in parts]), np.concatenate([part.log_odds for part in parts])


@every_kind
def test_cutting_off_the_tail_changes_no_earlier_score(model, bank_rows, kind):
    cut = bank_rows[: heads(bank_rows)[-4000]]
    whole, head = (stepped(model, rows, len(rows), kind) for rows in (bank_rows, cut))
    np.testing.assert_allclose(whole[0][: len(head[0])], head[0], rtol=1e-5, atol=1e-5)
    assert np.mean(abs(whole[1][: len(head[1])] - head[1]) > 1e-5) < 0.001


@every_kind
@pytest.mark.parametrize("size", [1, 7])
def test_batch_size_changes_nothing(model, size, kind):
    rows = rows_of(mixed_events(size))
    parts, whole = (stepped(model, rows, each, kind)[0] for each in (size, len(rows)))
    np.testing.assert_allclose(parts, whole, rtol=1e-4, atol=1e-4)


@pytest.mark.long
def test_the_same_seed_gives_the_same_model(bank_rows):
    rows = bank_rows[: len(bank_rows) * 3 // 5]
    model, again = (fit_model(rows, rows["time"].max(), Recipe(effort=0.02), print) for _ in range(2))
    assert model.card["supervised"]
    assert [network.onnx for network in again.networks] == [network.onnx for network in model.networks]
    assert again.behavior == model.behavior
    np.testing.assert_array_equal(again.fusion.trees.shap, model.fusion.trees.shap)


@every_kind
def test_a_staged_event_scores_as_it_would_and_leaves_no_trace(model, kind):
    engine, events, staged = Engine(model), mixed_events(0), []
    for seq, event in enumerate(events, 1):
        if (rows := to_rows([(seq, event)]))["kind"][0] == kind:
            staged.append(
                engine.judge(to_rows([(0, pay("new", "newer", 5, 2000, device="new")), (seq, event)]))[kind].signals[-1]
            )
        engine.apply(rows)
    np.testing.assert_allclose(staged, stepped(model, rows_of(events), 9999, kind)[0], rtol=1e-4, atol=1e-4)


def test_every_scorer_keeps_the_contract(model):
    odd = [pay("a1", "a1", 5, 2000), pay(None, "a1", 5, 2001), pay("a1", None, 0, 2001), pay("a2", "a1", 1e12, 1)]
    odd += [log_in("a1", 0), shift("e1", 0, megabytes=1e14), shift("nobody", 2000)]
    engine = engine_with([*mixed_events(0), *odd], model)
    for kind, panel in engine.panels.items():
        numbers = np.arange(engine.count(kind), dtype=np.int32)
        for scorer in panel.scorers:
            values = scorer.measure(numbers)
            assert values.shape == (len(numbers), len(scorer.signals)) and values.dtype == np.float32
            assert not np.isinf(values).any() and not np.isnan(values).all(), type(scorer)
            assert scorer.measure(numbers[:0]).shape == (0, len(scorer.signals))
            np.testing.assert_allclose(scorer.measure(numbers[::-1].copy())[::-1], values, atol=1e-4)
            assert all(scorer.grounds(number).keys() <= panel.columns.keys() for number in numbers[-20:])


def test_answers_add_up_and_cite_only_earlier_events(model, bank_rows):
    engine = Engine(model)
    engine.apply(bank_rows)
    scores = engine.payments.score(all_payments(engine)[-400:])
    answers = Answerer(engine).answers(scores, np.ones(400, bool))
    for answer, seq in zip(answers, engine.index.payments["seq"][-400:], strict=True):
        decision = answer.decision
        log_odds = decision.bias + decision.components.behavior + decision.components.graph
        assert decision.score == pytest.approx(100 / (1 + np.exp(-log_odds)))
        assert len(decision.reasons) == 5 and decision.components.threat is None
        assert len(answer.evidence) <= MOST_EDGES and all(0 < edge[0] < seq for edge in answer.evidence)


def test_a_stored_model_scores_the_same_and_holds_no_pickle(model, tmp_path):
    home, rows = Home(tmp_path), rows_of(mixed_events(0))
    assert [save_model(home, model), save_model(home, model)] == ["v1", "v2"]
    for kind in (PAYMENT, SESSION, STAFF):
        np.testing.assert_array_equal(
            stepped(load_model(home, "v1"), rows, 999, kind)[1], stepped(model, rows, 999, kind)[1]
        )
    assert {path.suffix for path in (tmp_path / "models" / "v1").iterdir()} == {".json", ".onnx", ".safetensors"}

    (tmp_path / "models" / "v1" / "gnn0.onnx").write_bytes(b"torn")
    with pytest.raises(RingfenceError, match="damaged"):
        load_model(home, "v1")
    manifest = tmp_path / "models" / "v2" / "model.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format": 99}))
    with pytest.raises(RingfenceError, match="format version 99"):
        load_model(home, "v2")
