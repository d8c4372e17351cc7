"""Contributions in plain English."""

import math
from collections.abc import Sequence

import numpy as np

from ..core.clock import describe_duration
from ..core.decision import TOP_REASONS, Reason
from ..core.scorer import Signal
from ..core.tables import Array


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.2g}" if abs(value) < 10 else f"{value:.0f}"


_WORDS = {
    "count": "{:,.0f}".format,
    "number": _number,
    "amount": "{:,.2f}".format,
    "share": "{:.0%}".format,
    "duration": describe_duration,
    "flag": str,
    "odds": lambda value: _number(math.exp(min(value, 20))),
    "log_odds": lambda value: f"{1 / (1 + math.exp(min(-value, 50))):.1%}",
}


def describe(signal: Signal, value: float) -> str:
    if math.isnan(value) or (signal.unit == "flag" and not value):
        return signal.otherwise or f"nothing to go by for {signal.code.replace('_', ' ')}"
    return signal.text.format(_WORDS[signal.unit](value))


def strengths(contributions: Array, flagged: Array) -> Array:
    """For a flagged payment, what raised its risk counts. For an allowed one, what moved it either way."""
    return np.where(flagged[:, None], contributions, np.abs(contributions))


def top_reasons(
    signals: Sequence[Signal], values: Array, contributions: Array, strength: Array, count: int = TOP_REASONS
) -> list[list[Reason]]:
    top = np.argsort(-strength, axis=1)[:, :count]
    rows = np.arange(len(top))[:, None]
    return [
        [
            Reason(signals[at].code, describe(signals[at], value), added)
            for at, value, added in zip(*row, strict=True)
            if added
        ]
        for row in zip(top.tolist(), values[rows, top].tolist(), contributions[rows, top].tolist(), strict=True)
    ]
