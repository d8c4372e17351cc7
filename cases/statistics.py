"""How the bank's traffic has been decided lately, and how its staff stand."""

from collections import Counter, defaultdict
from typing import Any

import msgspec
import numpy as np

from ..core import clock, money
from ..core.decision import ACTIONS
from ..core.tables import Array
from ..cypher import statement
from ..engine.drift import FEWEST_FOR_DRIFT, stability_index
from ..graph.schema import NO_CURRENCY
from ..graph.store import Store

STAFF_DAYS = 28


class Money(msgspec.Struct):
    amount: str
    currency: str | None


class HourOfChannel(msgspec.Struct):
    channel: str
    hour: int  # of the day, in UTC
    payments: int
    flagged: int


class DayOfDepartment(msgspec.Struct):
    department: str
    day: str
    alerts: int


class Statistics(msgspec.Struct):
    """Of the days up to the latest scored payment. In shadow mode, actions are those that would have been answered."""

    until: str | None
    days: int
    actions: dict[str, int]
    degraded: int
    shadowed: int
    money_stopped: list[Money]  # blocked, or held for review
    drift: float | None  # population stability index of the live model's scores, against its training's last traffic
    open_cases: int
    money_at_risk: list[Money]
    hours: list[HourOfChannel]
    staff: list[DayOfDepartment]


class Employee(msgspec.Struct):
    id: str
    department: str | None
    role: str | None
    risk: float | None
    behavior_risk: float | None
    graph_risk: float | None
    case_id: str | None
    alerts: int


class Collusion(msgspec.Struct):
    first: str
    second: str
    accounts: list[str]


def _money(minors: Counter[str]) -> list[Money]:
    named = (
        (None if currency == NO_CURRENCY else currency, minor) for currency, minor in minors.most_common() if minor
    )
    return [Money(money.to_text(minor, currency), currency) for currency, minor in named]


def staff_days(store: Store) -> list[DayOfDepartment]:
    return msgspec.convert(store.read(statement("console/staff_days"), days=STAFF_DAYS), list[DayOfDepartment])


def read_statistics(store: Store, days: int, version: str, usual: Array | None) -> Statistics:
    tallies: list[dict[str, Any]] = [row["tally"] for row in store.read(statement("console/tallies"), days=days)]
    cases, stopped, at_risk = store.read(statement("console/case_counts")), Counter[str](), Counter[str]()
    hours: dict[tuple[str, int], Array] = defaultdict(lambda: np.zeros(len(ACTIONS), int))
    for tally in tallies:
        hours[tally["channel"], tally["hour"] % 24] += tally["actions"]
        stopped[tally["currency"]] += tally["stoppedMinor"]
    for row in cases:
        at_risk[row["currency"] or NO_CURRENCY] += round(row["money"] * 10 ** money.minor_digits(row["currency"]))
    bands = np.sum([tally["bands"] for tally in tallies if tally["modelVersion"] == version] or [[0]], axis=0)
    return Statistics(
        until=clock.to_iso((max(tally["hour"] for tally in tallies) + 1) * clock.HOUR) if tallies else None,
        days=days,
        actions={action: sum(tally["actions"][at] for tally in tallies) for at, action in enumerate(ACTIONS)},
        degraded=sum(tally["degraded"] for tally in tallies),
        shadowed=sum(tally["shadowed"] for tally in tallies),
        money_stopped=_money(stopped),
        drift=float(stability_index(usual, bands)) if usual is not None and bands.sum() >= FEWEST_FOR_DRIFT else None,
        open_cases=sum(row["cases"] for row in cases),
        money_at_risk=_money(at_risk),
        hours=[HourOfChannel(*key, int(own.sum()), int(own[1:].sum())) for key, own in sorted(hours.items())],
        staff=staff_days(store),
    )


def read_employees(store: Store, limit: int) -> list[Employee]:
    """Those with an open case first."""
    return msgspec.convert(store.read(statement("console/employees"), limit=limit), list[Employee])


def read_collusion(store: Store, limit: int) -> list[Collusion]:
    return msgspec.convert(store.read(statement("console/collusion"), limit=limit), list[Collusion])
