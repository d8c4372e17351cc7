"""Contributions in plain English."""

import math
import re
from collections.abc import Sequence
from functools import cache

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
    "log_odds": lambda value: "under 0.1%" if value < -6.9 else f"{1 / (1 + math.exp(-value)):.1%}",
}


_PLURAL = re.compile(r"\{\} (?!of )((?:[\w-]+ ){0,2}?(?:account|payment|card|device|hop|loop|fraud|contact|log-in))s\b")
_SINGULARS = {"{} times": "once", "new parties": "new party", "devices or other details": "device or other detail"}
_VERBS = {"are": "is", "have": "has", "were": "was", "form": "forms"}
_USUAL_SHARES = (0.05, 0.95)
_FEWEST_FOR_USUAL = 100


@cache
def _singular(text: str) -> str:
    text = _PLURAL.sub(r"{} \1", text)
    for plural, singular in _SINGULARS.items():
        text = text.replace(plural, singular)
    return re.sub(rf"\b({'|'.join(_VERBS)})\b", lambda verb: _VERBS[verb[0]], text, count=1) if text[0] == "{" else text


def describe(signal: Signal, value: float, qualifier: str = "") -> str:
    if signal.unit == "flag" and math.isnan(value):
        return signal.unknown or f"it is not known whether {signal.text}"
    if signal.unit == "flag" and not value:
        return signal.otherwise or f"it is not so that {signal.text}"
    if math.isnan(value):
        return signal.otherwise or f"nothing to go by for {signal.code.replace('_', ' ')}"
    words = qualifier + _WORDS[signal.unit](value)
    text = signal.text.replace("about {}", "{}") if qualifier else signal.text
    return (_singular(text) if words == "1" and signal.unit == "count" else text).format(words)


def strengths(contributions: Array, flagged: Array) -> Array:
    """For a flagged payment, what raised its risk counts. For an allowed one, what moved it either way."""
    return np.where(flagged[:, None], contributions, np.abs(contributions))


def _usual(signal: Signal, values: Array) -> tuple[float, float, str]:
    values = values[values == values]
    if len(values) < _FEWEST_FOR_USUAL or signal.unit in ("flag", "log_odds", "odds"):
        return -math.inf, math.inf, ""
    low, high = np.quantile(values, _USUAL_SHARES, method="nearest").tolist()
    ends = list(dict.fromkeys(map(_WORDS[signal.unit], (low, high))))
    margin = 0.5 if signal.unit == "count" else 0.05 * (high - low)  # or the words would not differ
    joint = " or " if signal.unit == "count" and round(high) - round(low) == 1 else " to "
    return low - margin, high + margin, f"; usually {joint.join(ends)}"


class Wording:
    """A value outside those of nine in ten of the bank's events is set against them."""

    def __init__(self, signals: Sequence[Signal], background: Array) -> None:
        self._signals = signals
        self._usual = [_usual(signal, values) for signal, values in zip(signals, background.T, strict=True)]

    def reason(self, column: int, value: float, contribution: float) -> Reason:
        signal, (low, high, usually) = self._signals[column], self._usual[column]
        return Reason(signal.code, describe(signal, value) + usually * (value < low or value > high), contribution)

    def top(self, values: Array, contributions: Array, strength: Array, count: int = TOP_REASONS) -> list[list[Reason]]:
        top = np.argsort(-strength, axis=1)[:, :count]
        rows = np.arange(len(top))[:, None]
        return [
            [self.reason(*reason) for reason in zip(*row, strict=True) if reason[2]]
            for row in zip(top.tolist(), values[rows, top].tolist(), contributions[rows, top].tolist(), strict=True)
        ]
