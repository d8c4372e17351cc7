import numpy as np
import pytest
from helpers import at, judged, label, pay, rows_of, shift

from ringfence.core.rows import STAFF
from ringfence.engine.answers import Answerer
from ringfence.engine.engine import Engine
from ringfence.engine.model import Model
from ringfence.training.fit import fit_model
from ringfence.training.recipe import Recipe

MORNING = 10.78  # hours from the helpers' start to 09:00
CLERK, BOSS = {"department": "ops", "role": "clerk"}, {"department": "ops", "role": "boss"}
DAYS = 66  # to the middle of January


def work(employee, day, hours=0.0, more=(), scale=1.0, role=CLERK, **fields):
    random = np.random.default_rng([int(employee[1:]), day])
    usual = {
        "megabytes": scale * (20 if role is CLERK else 300) * random.lognormal(0, 0.2),
        "accounts": sorted({*(f"regular{n}" for n in random.integers(40, size=10)), f"a{random.integers(300)}", *more}),
        "systems": ["core"] if role is CLERK else ["core", "approvals"],
    }
    return shift(employee, 24 * day + MORNING + hours + random.normal(0, 0.3), **usual | role | fields)


@pytest.fixture(scope="module")
def office():
    """e0 works nights, and e8 to e11 are bosses."""
    events = [
        pay(f"{kind}{n}", "shop", 5, 24 * day)
        for day in range(0, DAYS, 13)
        for kind, count in (("regular", 40), ("a", 300))
        for n in range(count)
    ]
    events += [
        work(f"e{n}", day, 13 * (n == 0), role=CLERK if n < 8 else BOSS) for day in range(DAYS) for n in range(12)
    ]
    return sorted(events, key=lambda event: event.time)


VICTIMS = [f"a{n}" for n in range(6)]


@pytest.mark.parametrize(
    ("reason", "events"),
    [
        (None, [work("e1", DAYS)]),
        (None, [work("e0", DAYS, 13)]),
        (None, [work("e1", DAYS, role=BOSS)]),
        (None, [work(f"e{n}", 77, scale=3) for n in range(1, 8)]),
        ("off_hours", [work("e1", DAYS, 13)]),
        ("megabytes_z", [work("e1", DAYS, megabytes=80.0)]),
        ("rare_systems", [work("e1", DAYS, systems=["core", "approvals"])]),
        ("dormant_accounts", [work("e1", DAYS, more=[f"asleep{n}" for n in range(4)])]),
        ("shared_accounts", [work("e1", DAYS, more=VICTIMS), work("e2", DAYS + 1, more=VICTIMS)]),
        (
            "common_payee",
            [
                work("e1", DAYS, more=VICTIMS),
                *(pay(v, "mule", 9, 24 * DAYS + 20) for v in VICTIMS),
                work("e1", DAYS + 1),
            ],
        ),
        (
            "later_frauds",
            [
                work("e1", DAYS, more=VICTIMS),
                *(
                    event
                    for v in VICTIMS
                    for event in (pay(v, f"m{v}", 9, 24 * DAYS + 20, v), label(v, 24 * DAYS + 21))
                ),
                work("e1", DAYS + 1),
            ],
        ),
    ],
)
def test_with_no_model_it_tells_abuse_from_night_shifts_promotions_and_month_end(office, reason, events):
    decision = judged([*office, *events])
    assert (decision.reasons[0].code if decision.action == "review" else None) == reason


def test_the_slow_escalator_is_caught_by_its_drift(office):
    decision = judged([*office, *(work("e1", DAYS + day, scale=1.1 ** (day + 1)) for day in range(10))])
    assert decision.action == "review" and decision.reasons[0].code == "megabytes_drift"


def test_payments_that_an_employee_prepared_score_higher(office):
    payments = [pay(victim, "mule", 9, 24 * DAYS + 20) for victim in VICTIMS]
    assert judged([*office, work("e1", DAYS, more=VICTIMS), *payments]).score > 5 * judged([*office, *payments]).score


def test_labels_bring_in_the_trees_and_no_payments_are_needed(office):
    sessions = [event for event in office if hasattr(event, "employee")]
    abuses = [work(f"e{day % 7 + 1}", day, 1, scale=6) for day in range(20, 60)]
    labels = [label(abuse.id, 24 * DAYS, subject="staff_session") for abuse in abuses]
    rows = rows_of(sorted([*sessions, *abuses, *labels], key=lambda event: event.time))
    model = fit_model(rows, at(24 * DAYS), Recipe(effort=0.3), print)
    assert model.card["staff_supervised"] and model.fusion == Model().fusion
    (engine := Engine(model)).apply(rows)
    scores = engine.judge(rows_of([work("e1", DAYS, scale=6), work("e1", DAYS + 1)]))[STAFF]
    assert (
        Answerer(engine).grade(scores).flagged.tolist() == [True, False] and not np.isnan(scores.signals[:, -2:]).any()
    )
