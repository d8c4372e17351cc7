from collections import Counter

import msgspec
import numpy as np
import pytest
from helpers import at, engine_with, pay, rows_of

from ringfence.core.monitoring import Day
from ringfence.engine import drift, monitor, surges
from ringfence.engine.monitor import Monitor

DAYS, EACH_DAY = 21, 130


def usual(seed, first_day, days, each_day=EACH_DAY):
    random = np.random.default_rng(seed)
    return [
        pay(
            f"a{who}",
            None,
            round(random.lognormal(3, 0.7), 2),
            hours,
            merchant=f"m{who % 20}",
            device=f"d{who}",
            channel="app",
        )
        for hours in np.sort(random.uniform(24 * first_day, 24 * (first_day + days), days * each_day)).tolist()
        for who in [random.integers(150)]
    ]


def watching(events, taken=None):
    engine = engine_with(events[:taken])
    return engine, Monitor(engine, lambda seqs: {seq: events[seq - 1] for seq in seqs})


def found(last_day):
    events = [*usual(0, 0, DAYS), *sorted(last_day, key=lambda event: event.time)]
    return {finding.kind: finding for finding in watching(events)[1].look()}


def cheats():
    return [pay(f"a{n}", "mule", 900, 24 * DAYS + n, f"cheat{n}", device=f"new{n}", channel="app") for n in range(20)]


def test_usual_days_give_no_finding_nor_does_more_of_the_same_or_one_wrong_date():
    assert found([*usual(1, DAYS, 1, 2 * EACH_DAY), pay("a1", "a2", 5, 24 * 400)]) == {}


def test_a_new_cluster_is_named_with_examples_of_its_own():
    cluster = found([*usual(1, DAYS, 1), *cheats()])["cluster"]
    assert cluster.active and "payments in a day, against at most 0 before: a transfer" in cluster.text
    assert len(cluster.examples) == 5 and all(id.startswith("cheat") for id in cluster.examples)
    assert at(24 * DAYS) < cluster.since <= at(24 * DAYS + 21)


def test_amounts_in_cents_are_drift_of_inputs_and_scores():
    findings = found([msgspec.structs.replace(own, amount_minor=100 * own.amount_minor) for own in usual(1, DAYS, 1)])
    assert "amount" in findings["input_drift"].text and "score_drift" in findings


def test_a_pay_day_like_last_months_is_no_drift():
    histograms = np.zeros((38, 1, drift.BINS))
    histograms[:, 0, 10], histograms[0, 0, 30] = 500, 200
    assert np.greater(*drift.shifts(histograms))
    histograms[31, 0, 30] = 200
    assert np.less(*drift.shifts(histograms))


def test_a_field_that_stops_is_found_within_hours():
    day = usual(1, DAYS, 1)
    findings = found([*day[:-20], *(msgspec.structs.replace(own, device=None) for own in day[-20:])])
    assert findings["missing_field"].text == "The field device is in only 33% of the latest app payments (usually 100%)"


def test_a_rush_of_one_kind_of_payment_is_no_missing_field():
    card, inbound = drift.Shape("pos", frozenset(["channel", "card"])), drift.Shape("inbound", frozenset(["channel"]))
    assert not list(drift.missing_fields([inbound] * 300, Counter({card: 5_000, inbound: 100})))
    (lost,) = drift.missing_fields([drift.Shape("payments", frozenset())] * 30, Counter({card: 5_000}))
    assert lost.subject == "channel"


def test_the_sample_is_bounded_and_batches_change_nothing(monkeypatch):
    monkeypatch.setattr(monitor, "SAMPLED", 17)
    events = sorted([*usual(0, 0, DAYS + 1), *cheats()], key=lambda event: event.time)
    whole, (engine, parts), rows = watching(events)[1], watching(events, 1_000), rows_of(events)
    for part in np.array_split(rows[1_000:], 9):
        parts.look()
        engine.apply(part)
    assert {own.subject for own in whole.look()} == {own.subject for own in parts.look()} != set()
    assert whole.input_drift == pytest.approx(parts.input_drift) and whole.input_drift
    assert max(len(slot.seen) for slot in parts._slots.values()) == 17


@pytest.mark.parametrize("seed", range(3))
def test_rules_are_counted_as_by_hand(seed):
    traits = np.random.default_rng(seed).random((200, 7)) < 0.5
    assert surges.count_rules(traits).tolist() == [traits[:, rule].all(axis=1).sum() for rule in surges.rules(7)]


@pytest.mark.parametrize(
    ("alerts", "caught", "expected"),
    [(110, 28, []), (400, 30, ["alert_rate"]), (10, 30, ["alert_rate"]), (100, 5, ["precision"])],
)
def test_alert_rate_and_matured_precision_are_held_to_their_past(alerts, caught, expected):
    days = [Day(0, 10_000, 0, alerts, 0, 0, False)] + [Day(0, 10_000, 0, 100, 0, 0, False)] * 6
    days += [Day(0, 10_000, 0, 100, 40, caught, True)] * 7 + [Day(0, 10_000, 0, 100, 40, 30, True)] * 14
    assert [finding.kind for finding in drift.outcome_changes(days)] == expected
