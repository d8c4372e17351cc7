"""What every source of risk offers to the engine."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from .tables import Array, grown

Group = Literal["behavior", "graph", "threat"]
GROUPS: tuple[Group, ...] = ("behavior", "graph", "threat")
# An edge of the evidence is an event's seq with one of these, or with the kind of credential that the event used.
PAYMENT_EDGE, ACCESS_EDGE, THREAT_EDGE = range(3)


@dataclass(frozen=True)
class Signal:
    """One input of fusion. `text` is a reason in plain English, with `{}` where the value goes."""

    code: str
    text: str
    unit: Literal["count", "number", "amount", "share", "duration", "flag", "log_odds", "odds"] = "count"
    otherwise: str = ""  # said instead when a flag is off, or another value is missing
    unknown: str = ""  # said when a flag is missing


class Grounds(NamedTuple):
    """What lies behind one signal of one event: words to follow its reason, and earlier events."""

    words: str = ""
    edges: Sequence[tuple[int, int]] = ()


def record_of(signals: tuple[Signal, ...]) -> np.dtype:
    """Lets a kernel write a row of signals by name."""
    return np.dtype([(signal.code, "f4") for signal in signals])


class Scorer:
    """Judges payments, log-ins or staff sessions. Any of them can be scored, at any later time, as of its own arrival.

    All scorers of one kind of event number them alike: from zero, in the order taken.
    """

    part: str  # its name in `--without`
    group: Group
    signals: tuple[Signal, ...]
    learned = True  # or else its signals count by fixed curves alone: trees would see too few of them

    def take(self, rows: Array, *, keep: bool) -> None:
        """Takes events into the state. Those not kept are staged: each is numbered as if it came next, for one call."""

    def measure(self, numbers: Array) -> Array:
        """One float32 row of signals for each int32 number. A missing signal is NaN."""
        raise NotImplementedError

    def grounds(self, number: int) -> dict[str, Grounds]:
        return {}


class Ledger(Scorer):
    """A scorer whose signals are worked out as each event arrives, with `notes` for whatever else it must recall."""

    def __init__(self, **notes: Any) -> None:
        self.values = np.zeros((0, len(self.signals)), np.float32)
        self.notes: Array = np.zeros(0, np.dtype(list(notes.items()), align=True))
        self.count, self._record = 0, record_of(self.signals)

    def next_places(self, count: int, *, keep: bool) -> tuple[Array, Array]:
        """Blank records of signals and of notes, to be filled in."""
        places = slice(self.count, self.count + count)
        self.values, self.notes = grown(self.values, places.stop), grown(self.notes, places.stop)
        self.values[places], self.notes[places] = np.nan, 0
        self.count += count * keep
        return self.values[places].view(self._record)[:, 0], self.notes[places]

    def measure(self, numbers: Array) -> Array:
        return self.values[numbers]
