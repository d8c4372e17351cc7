"""What every source of risk offers to the engine."""

from dataclasses import dataclass
from typing import Literal, Protocol

import numpy as np

from .tables import Array

Group = Literal["behavior", "graph", "threat"]
GROUPS: tuple[Group, ...] = ("behavior", "graph", "threat")


@dataclass(frozen=True)
class Signal:
    """One input of fusion. `text` is a reason in plain English, with `{}` where the value goes."""

    code: str
    text: str
    unit: Literal["count", "number", "amount", "share", "duration", "flag", "log_odds"] = "count"
    otherwise: str = ""  # said instead when the value is missing, or a flag is off


def record_of(signals: tuple[Signal, ...]) -> np.dtype:
    """Lets a kernel write a row of signals by name."""
    return np.dtype([(signal.code, "f4") for signal in signals])


class Scorer(Protocol):
    """State is append-only, so any payment can be scored, at any later time, as of its own arrival.

    Every scorer numbers payments alike: from zero, in the order applied.
    """

    part: str  # its name in `--without`
    group: Group
    signals: tuple[Signal, ...]

    def apply(self, rows: Array) -> None:
        """Takes events into the state."""
        ...

    def stage(self, rows: Array) -> None:
        """Gives payments the next numbers, each as if it came next, until the next call. Nothing is kept."""
        ...

    def measure(self, payments: Array) -> Array:
        """One float32 row of signals for each int32 payment number. A missing signal is NaN."""
        ...
