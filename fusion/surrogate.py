"""A shallow tree that imitates a model, for a reader who wants its gist."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace

import msgspec
from scipy.special import expit

from ..core.decision import SurrogateView
from ..core.scorer import Signal
from .reasons import describe


class Branch(msgspec.Struct):
    """A leaf, unless it has a `code`."""

    log_odds: float
    code: str = ""
    border: float = 0.0
    missing_is_high: bool = False
    low: Branch | None = None
    high: Branch | None = None

    def sides(self, signals: Mapping[str, Signal]) -> Iterator[tuple[str, Branch]]:
        if self.low and self.high:
            signal = signals[self.code]
            for high, side in enumerate((self.low, self.high)):
                if self.border == NO_BORDER:
                    words = describe(signal, math.nan) if high else f"{signal.code.replace('_', ' ')} is known"
                elif signal.unit == "flag":
                    words = describe(signal, high)
                elif signal.unit == "count" and self.border % 1 != 0.5:  # a decayed count
                    words = describe(replace(signal, unit="number"), self.border, "over " if high else "up to ")
                else:
                    border = self.border // 1 if signal.unit == "count" else self.border
                    words = describe(signal, border, "over " if high else "up to ")
                yield words + " (or unknown)" * (high == self.missing_is_high and self.border != NO_BORDER), side


NO_BORDER = 1e30  # the split is between known and missing values


class Surrogate(msgspec.Struct):
    root: Branch
    agreement: float
    r_squared: float

    def view(self, signals: Mapping[str, Signal], values: Mapping[str, float]) -> SurrogateView:
        path, branch = [], self.root
        while branch.code:
            value = values[branch.code]
            words, branch = list(branch.sides(signals))[
                value > branch.border if value == value else branch.missing_is_high
            ]
            path.append(words)
        tree = "\n".join(_lines(self.root, signals, 0))
        return SurrogateView(path, float(100 * expit(branch.log_odds)), tree, self.agreement, self.r_squared)


def _lines(branch: Branch, signals: Mapping[str, Signal], depth: int) -> Iterator[str]:
    for words, side in branch.sides(signals):
        yield "  " * depth + words + ("" if side.code else f": score {100 * expit(side.log_odds):.1f}")
        yield from _lines(side, signals, depth + 1)
