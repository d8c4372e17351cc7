from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import at, engine_with, judged, label, last_signals, log_in, pay, rows_of, typing
from sklearn.metrics import roc_auc_score

from ringfence.behavior.encoder import Encoder
from ringfence.behavior.model import Column, Encoding
from ringfence.core.biometrics import derive
from ringfence.core.clock import DAY
from ringfence.core.errors import InvalidInput
from ringfence.core.events import Outcome
from ringfence.core.rows import SESSION
from ringfence.engine.answers import Answerer
from ringfence.engine.engine import Engine
from ringfence.engine.model import Model
from ringfence.training.fit import fit_model
from ringfence.training.recipe import Recipe

BERLIN, LAGOS = (
    {"latitude": 52.5, "longitude": 13.4, "country": "DE"},
    {"latitude": 6.5, "longitude": 3.4, "country": "NG"},
)
USUAL = [pay("a", "shop", 20 + n % 5, 24 * n) for n in range(30)]


def test_a_payment_is_not_in_its_own_baseline_and_enters_it_clipped():
    first = last_signals([*USUAL, pay("a", "x", 9000, 721)])
    assert (
        first["usual_spend"]
        == last_signals([*USUAL, pay("a", "x", 1, 721)])["usual_spend"]
        == pytest.approx(22, abs=0.5)
    )
    assert last_signals([*USUAL, pay("a", "x", 9000, 721), pay("a", "x", 1, 722)])["usual_spend"] < 23


@pytest.mark.parametrize("early", [False, True])
@pytest.mark.parametrize(
    "mark", [lambda id: label(id, 800), lambda id: Outcome(time=at(800), id=id, status="declined")]
)
def test_fraud_and_declines_leave_the_baseline(mark, early):
    stolen, later = (
        [pay("a", "x", 500, 721 + n, f"s{n}", country="NG") for n in range(20)],
        pay("a", "x", 500, 1000, country="NG"),
    )
    marks = [mark(payment.id) for payment in stolen]
    clean, marked = (
        last_signals([*USUAL, later]),
        last_signals([*USUAL, *(marks + stolen if early else stolen + marks), later]),
    )
    assert last_signals([*USUAL, *stolen, later])["usual_spend"] > 1.3 * clean["usual_spend"]
    for code in ("usual_spend", "amount_over_largest", "usual_country"):
        assert marked[code] == pytest.approx(clean[code], rel=0.02)


def test_a_slow_drift_is_caught_against_the_anchor():
    settled = [pay("a", "shop", 20 + n % 5, 2 * n) for n in range(1800)]
    drifted = last_signals([*settled, *(pay("a", "x", 22 * 1.05 ** (n / 24), 3600 + n) for n in range(30 * 24))])
    assert drifted["amount_deviation"] < 1.5 and drifted["amount_drift"] > 3


def test_a_newcomer_is_held_to_their_peer_group():
    peers = [pay(f"p{n}", "x", (20, 5000)[n % 2] + n, n, type=("card", "wire")[n % 2]) for n in range(40)]
    assert last_signals([*peers, pay("new", "x", 5000, 50, type="card")])["newcomer_deviation"] > 5
    assert abs(last_signals([*peers, pay("new", "x", 5000, 50, type="wire")])["newcomer_deviation"]) < 1


@pytest.fixture(scope="module")
def at_home():
    random = np.random.default_rng(0)
    return [log_in("a", 24 * n, device="own", biometrics=derive(typing(1, random)), **BERLIN) for n in range(20)]


@pytest.mark.parametrize(
    ("hours", "fields", "typist", "reason"),
    [
        (480, {"device": "own", **BERLIN}, 1, None),
        (480, {"device": "new", **BERLIN}, 1, None),
        (480, {"device": "own", **LAGOS}, 1, None),
        (480, {"device": "new", **LAGOS}, None, "new_country"),
        (457, {"device": "own", **LAGOS}, None, "travel_speed"),
        (480, {"device": "own", **BERLIN}, 2, "typing_error"),
    ],
)
def test_log_ins(at_home, hours, fields, typist, reason):
    biometrics = derive(typing(typist, np.random.default_rng(1))) if typist else {}
    decision = judged([*at_home, log_in("a", hours, biometrics=biometrics, **fields)])
    assert (decision.reasons[0].code if decision.action != "allow" else None) == reason


def test_a_log_ins_risk_carries_into_its_own_payments(at_home):
    events = [*at_home, log_in("a", 457, "thief", device="new", **LAGOS)]
    reasons = judged([*events, pay("a", "x", 20, 457.1, device="new")]).reasons
    assert [reason.code for reason in reasons[:2]] == ["rule:risky_login", "session_risk"]
    assert last_signals([*events, pay("a", "x", 20, 457.1, device="own")])["session_risk"] < -5
    assert np.isnan(last_signals([*events, pay("a", "x", 20, 470, device="new")])["session_risk"])
    passed = label("thief", 457.05, False, "session")
    assert np.isnan(last_signals([*events, passed, pay("a", "x", 20, 457.1, device="new")])["session_risk"])


def test_a_fraudulent_payment_condemns_its_log_in(at_home):
    events = [*at_home, log_in("a", 470, device="new", **LAGOS), pay("a", "x", 20, 470.1, "p", device="new")]
    again = log_in("a", 900, device="new", **LAGOS)
    assert judged([*events, again]).action == "allow"
    assert [reason.code for reason in judged([*events, label("p", 600), again]).reasons[:2]] == [
        "intruders_device",
        "new_country",
    ]


def test_trained_scorers_find_takeovers_and_name_what_drove_them(model, bank, bank_rows):
    (engine := Engine(model)).apply(bank_rows)
    scores = engine.logins.score(np.arange(engine.count(SESSION), dtype=np.int32))
    fraud = pd.read_parquet(bank / "all/truth_of_sessions.parquet").fraud
    assert (
        roc_auc_score(fraud, scores.log_odds) > 0.95 and np.mean(Answerer(engine).grade(scores).flagged[~fraud]) < 0.03
    )
    assert {"typing", "navigation", "payments"} <= model.behavior.networks.keys()
    usual, odd = (engine_with([*USUAL, pay("a", "x", amount, 720)], model).payments for amount in (22, 4000))
    own, other = (panel.measure(np.array([30], np.int32))[0, panel.columns["behavior_score"]] for panel in (usual, odd))
    assert other > own + 2 and odd.grounds(30)["behavior_score"].words.startswith(
        "least usual: the amount of this payment"
    )


@pytest.mark.parametrize("seed", range(3))
def test_a_categorys_rate_counts_only_what_has_matured(seed):
    random, events = np.random.default_rng(seed), []
    for number, hours in enumerate(np.sort(random.uniform(0, 900, 200)).tolist()):
        events.append(pay("a", "b", 1, hours, f"p{number}", attributes={"shop": f"s{random.integers(6)}"}))
        events += [label(f"p{number}", hours + random.uniform(1, 99))] if random.random() < 0.2 else []
    events.sort(key=lambda event: event.time)
    (encoder := Encoder(Encoding([Column("shop", True, True)], 3 * DAY))).take(rows_of(events), keep=True)
    payments = [event for event in events if hasattr(event, "payer")]
    for now, encoded in zip(payments, encoder.encoded, strict=False):
        labels = {e.id: e.time for e in events if hasattr(e, "fraud") and e.time < now.time}
        horizon = max(labels.values(), default=0) - 3 * DAY
        counted = [p for p in payments if p.attributes == now.attributes and (p.id in labels or p.time <= horizon)]
        latest = max([horizon, *(p.time for p in counted)])
        weight = sum(np.exp((p.time - latest) / (30 * DAY)) for p in counted)
        assert encoded[4] == pytest.approx(np.log1p(weight) / 3, abs=2e-3)
        assert (encoded[2] > 0) == any(p.id in labels for p in counted)


def test_the_sequence_model_learns_from_the_files_own_columns_but_not_from_a_leak():
    random, events = np.random.default_rng(0), []
    for number in range(3000):
        till, hours = random.integers(60), number / 3
        fraud = bool(random.random() < (0.6 if till < 4 else 0.005))
        attributes = {"till": f"t{till}", "noise": f"{random.random():.3f}", "charged_back": str(int(fraud))}
        events += [
            pay(f"a{random.integers(99)}", "b", 9, hours, f"p{number}", attributes=attributes),
            *[label(f"p{number}", hours + 24)] * fraud,
        ]
    rows, recipe = (
        rows_of(sorted(events, key=lambda event: event.time)),
        Recipe(label_delay=DAY, without=frozenset(["gnn"])),
    )
    model = fit_model(rows, at(1100), replace(recipe, effort=0.2), print, attributes)
    assert {"till", "noise"} <= set(model.card["columns"]) and "charged_back" not in model.card["columns"]
    (engine := Engine(model)).apply(rows)
    tried = rows_of([pay("a1", "b", 9, 1030, till, attributes={"till": till}) for till in ("t1", "t30", "unseen")])
    risky, safe, unseen = next(iter(engine.judge(tried).values())).log_odds
    assert risky > max(safe, unseen) + 1.5


@pytest.mark.parametrize("seed", range(5))
def test_any_trace_gives_finite_measures_that_ignore_the_clock(seed):
    random, count = np.random.default_rng(seed), [0, 1, 5, 60, 900][seed]
    times, xs = np.cumsum(random.integers(0, 500, count)), random.integers(0, 900, count)
    trace = {"x": xs, "y": xs[::-1], "button": random.integers(3, size=count)}
    measures = derive({"mouse": trace | {"time_ms": times}})
    assert measures == derive({"mouse": trace | {"time_ms": times + 10**12}}) == derive({"biometrics": measures})
    assert all(np.isfinite(values).all() for values in measures.values()) and bool(measures) >= (count > 5)
    assert engine_with([log_in("a", 0, biometrics=measures)], Model()).count(SESSION) == 1
    with pytest.raises(InvalidInput, match="mouse"):
        derive({"mouse": trace | {"time_ms": [*times, 0]}})
