"""Hourly totals of the decisions on payments, so that statistics never scan the payments themselves."""

import math
from typing import Any

from ..core import clock
from ..core.decision import ACTIONS, Decision
from ..core.events import Payment
from .schema import NO_CURRENCY

# Each band of scores is one unit of log-odds wide, and the outer two are open.
LOWEST_LOG_ODDS, BANDS = -12, 16


def band_of(log_odds: float) -> int:
    return min(max(math.floor(log_odds - LOWEST_LOG_ODDS), 0), BANDS - 1)


def count_into(tallies: dict[Any, Any], payment: Payment, decision: Decision) -> None:
    hour, channel = payment.time // clock.HOUR, (payment.channel or "").lower()
    currency, action = payment.currency or NO_CURRENCY, decision.live_action
    if (tally := tallies.get(key := (hour, currency, decision.model_version, channel))) is None:
        names = dict(zip(("hour", "currency", "modelVersion", "channel"), key, strict=True))
        blank = {"actions": [0] * len(ACTIONS), "bands": [0] * BANDS, "stoppedMinor": 0, "degraded": 0, "shadowed": 0}
        tally = tallies[key] = {"id": " ".join(map(str, key)), "names": names} | blank
    tally["actions"][ACTIONS.index(action)] += 1
    tally["stoppedMinor"] += payment.amount_minor * (decision.action in ("review", "block"))
    tally["shadowed"] += decision.shadow_action is not None
    tally["degraded"] += decision.degraded
    if not decision.degraded:
        odds = min(max(decision.score / 100 if decision.probability is None else decision.probability, 1e-9), 1 - 1e-9)
        tally["bands"][band_of(math.log(odds / (1 - odds)))] += 1
