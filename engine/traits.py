"""Plain things that are true or false of a payment as of its arrival. All of them together cost about a microsecond."""

import itertools

import numpy as np

from ..behavior.habits import SIGNALS
from ..core.clock import DAY, HOUR
from ..core.rows import ACCOUNT, CASH, MERCHANT
from ..core.scorer import record_of
from ..core.tables import NONE, Array
from ..graph.layout import NEW_PER_DAYS, NOBODY, UNKNOWN_TIME
from .engine import Engine

_HABITS = record_of(SIGNALS)
_AMOUNTS = (0, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100, np.inf)
_RARE, _BULK = 0.05, 5


def traits_of(engine: Engine, numbers: Array, unit: float) -> dict[str, Array]:
    """By their words. `unit` is a round amount near the usual one, so that the bands suit any currency."""
    graph, habits = engine.index.graph, engine.habits.measure(numbers).view(_HABITS)[:, 0]
    payments, payer, payee = graph.payments[numbers], graph.sides[2 * numbers], graph.sides[2 * numbers + 1]
    time, amount, has_payer = payments["time"], payments["amount"], payer["kind"] == ACCOUNT

    def gap(sides: Array) -> Array:
        return np.where(sides == NONE, np.nan, time - graph.payments["time"][sides.clip(0) >> 1])

    traits = {
        "to a merchant": payee["kind"] == MERCHANT,
        "a transfer": has_payer & (payee["kind"] == ACCOUNT),
        "a cash withdrawal": payee["kind"] == CASH,
        "a cash deposit": ~has_payer,
        "by card": payments["credentials"][:, 0] != NOBODY,
        "with no card": payments["credentials"][:, 0] == NOBODY,
        "from a device": payments["credentials"][:, 1] != NOBODY,
        "the first between the two": payments["paid_before"] + payments["paid_back"] == 0,
        "a return of money": (payments["paid_before"] == 0) & (payments["paid_back"] > 0),
        "a round amount": habits["round_amount"] >= 10,
        "under a third of the payer's usual amount": habits["amount_over_usual"] < 1 / 3,
        "over 3 times the payer's usual amount": habits["amount_over_usual"] > 3,
        "over 10 times the payer's usual amount": habits["amount_over_usual"] > 10,
        "within an hour of the payer's last": habits["payments_hour"] >= 1,
        "the payer's fourth or later in an hour": habits["payments_hour"] >= 3,
        "within 3 hours of money coming in": has_payer & (gap(payer["last"][:, 1]) < 3 * HOUR),
        "from a payer with many new payees": has_payer & (payer["counters"][:, NEW_PER_DAYS] > 3.5),
        "to a payee with many new payers": (payee["kind"] != CASH) & (payee["counters"][:, NEW_PER_DAYS + 1] > 3.5),
    }
    for low, high in itertools.pairwise(unit * np.array(_AMOUNTS)):
        words = f"{low:,g} or more" if high == np.inf else f"{low:,g} to {high:,g}"
        traits[f"an amount of {words}"] = (amount >= low) & (amount < high)
    for hour in range(0, 24, 6):
        traits[f"between {hour}h and {hour + 6}h UTC"] = time % DAY // (6 * HOUR) == hour // 6
    for habit in ("hour", "type", "channel", "category", "country"):
        traits[f"an unusual {habit} for the payer"] = habits[f"usual_{habit}"] < _RARE
    for slot, name in enumerate(("card", "device", "IP address")):
        given = payments["credentials"][:, slot] != NOBODY
        traits[f"a new {name} for the payer"] = given & (payments["credential_known"][:, slot] == 0)
    for way, (party, side) in enumerate((("payer", payer), ("payee", payee))):
        somebody, began = (
            side["kind"] != CASH,
            np.where(side["opened"] == UNKNOWN_TIME, side["first_seen"], side["opened"]),
        )
        traits[f"a {party} that is under a week old"] = somebody & (time - began < 7 * DAY)
        idle = gap(graph.payment_chains["previous"][2 * numbers + way])
        traits[f"a {party} that had been idle for a month, or for ever"] = somebody & ~(idle < 30 * DAY)
    # A run of salaries is one decision, however many payments. One account's burst is for its scores to find.
    return {words: has & ~(habits["payments_hour"] >= _BULK) for words, has in traits.items()}
