import numpy as np
import pytest
from helpers import engine_with, label, pay, random_events, rows_of

from ringfence.core.rows import DETAIL, PAYMENT, PAYMENT_LABEL
from ringfence.engine.engine import Engine
from ringfence.engine.model import Model
from ringfence.gnn.motifs import plant_rings
from ringfence.graph.features import GraphFeatures
from ringfence.training import ring_models
from ringfence.training.evasive import with_evasive_twin, with_some_evading
from ringfence.training.fit import fit_model
from ringfence.training.recipe import Recipe


@pytest.mark.parametrize("seed", range(4))
def test_the_twin_leaves_real_payments_and_their_graph_as_they_are(seed):
    rows = rows_of(events := random_events(seed, 300))
    doubled, real = with_evasive_twin(rows, np.random.default_rng(seed))
    keys = doubled["key"][doubled["kind"] == PAYMENT]
    assert keys[real].tolist() == rows["key"][rows["kind"] == PAYMENT].tolist() and len(set(keys)) == len(keys)
    (engine := Engine(Model())).apply(doubled)
    plain, numbers = engine_with(events), np.flatnonzero(real).astype(np.int32)
    signals = engine.payments.measure(numbers), plain.payments.measure(np.arange(len(numbers), dtype=np.int32))
    of_graph = [plain.payments.columns[signal.code] for signal in GraphFeatures.signals if signal.code != "label_age"]
    np.testing.assert_allclose(*(values[:, of_graph] for values in signals), atol=1e-5)


@pytest.mark.parametrize("seed", range(4))
def test_an_evasive_copy_moves_the_same_money_and_keeps_its_columns(seed):
    ring = [
        pay("v", "m", 900, 500, "in", attributes={"mcc": "7"}),
        pay("m", "n", 800, 510, "on", attributes={"mcc": "7"}),
    ]
    events = [pay("a", "b", 5, 0), *ring, label("in", 600), label("on", 600), pay("a", "b", 5, 900)]
    doubled, real = with_evasive_twin(rows_of(events), np.random.default_rng(seed))
    copies = np.flatnonzero(doubled["kind"] == PAYMENT)[~real]
    pieces = copies[np.isin(doubled["key"][copies], doubled["key"][doubled["kind"] == PAYMENT_LABEL])]
    assert doubled["amount"][pieces].sum() == pytest.approx(1700, abs=0.05)
    assert (doubled["kind"][pieces + 1] == DETAIL).all() and np.ptp(doubled["time"][pieces]) > ring[1].time - ring[
        0
    ].time


def test_planted_rings_evade_too_and_their_cover_counts_as_genuine(bank_rows):
    planted = plant_rings(bank_rows, random := np.random.default_rng(0))
    mixed = with_some_evading(planted, bank_rows, random)
    assert (mixed["seq"] < 0).sum() > 1.2 * len(planted) and (mixed["seq"] == 0).any()


def test_a_hardened_model_reports_on_real_payments_only(bank_rows):
    recipe = Recipe(effort=0.05, harden=True, without=frozenset({"gnn", "behavior"}))
    card = fit_model(bank_rows, bank_rows["time"].max(), recipe, print).card
    assert card["hardened"] and card["payments"] == (bank_rows["kind"] == PAYMENT).sum()
    assert card["held_out_average_precision"] > 0.3


def test_the_ring_finder_learns_from_evasive_histories_that_share_no_account(bank_rows, monkeypatch):
    seen = []
    monkeypatch.setattr(ring_models, "_fit_on", lambda *given: seen.append(given) or {})
    fit_model(bank_rows, bank_rows["time"].max(), Recipe(effort=0.05, without=frozenset({"gnn", "behavior"})), print)
    ((flows, log_odds, cases, copied, _),) = seen
    payers, payees = flows["ends"].T % (1 + ring_models.EVASIVE_HISTORIES)
    assert (payers == payees).all() and (np.diff(flows["time"]) >= 0).all() and np.isfinite(log_odds).all()
    assert (copied == (payers > 0)).all()
    real, *evasive = (np.bincount(cases[payers == history] != 0) for history in np.unique(payers))
    assert evasive and all((counts > real).all() for counts in evasive)
