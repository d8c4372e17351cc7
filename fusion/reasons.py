"""Contributions in plain English."""

import math
from collections.abc import Sequence

import numpy as np

from ..core.clock import describe_duration
from ..core.decision import Reason
from ..core.scorer import Signal
from ..core.tables import Array

TOP_REASONS = 5


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.2g}" if abs(value) < 10 else f"{value:.0f}"


_WORDS = {
    "count": "{:,.0f}".format,
    "number": _number,
    "amount": "{:,.2f}".format,
    "share": "{:.0%}".format,
    "duration": describe_duration,
    "flag": str,
    "log_odds": lambda value: f"{1 / (1 + math.exp(min(-value, 50))):.1%}",
}


def describe(signal: Signal, value: float) -> str:
    if math.isnan(value) or (signal.unit == "flag" and not value):
        return signal.otherwise or f"nothing to go by for {signal.code.replace('_', ' ')}"
    return signal.text.format(_WORDS[signal.unit](value))


def top_reasons(
    signals: Sequence[Signal], values: Array, contributions: Array, flagged: Array, count: int = TOP_REASONS
) -> list[list[Reason]]:
    """For a flagged payment, what raised its risk most. For an allowed one, what moved it most either way."""
    strength = np.where(flagged[:, None], contributions, np.abs(contributions))
    top = np.argsort(-strength, axis=1)[:, :count]
    chosen = (np.take_along_axis(table, top, axis=1).tolist() for table in (values, contributions))
    return [
        [Reason(signals[at].code, describe(signals[at], value), added) for at, value, added in zip(*row, strict=True) if added]
        for row in zip(top.tolist(), *chosen, strict=True)
    ]
