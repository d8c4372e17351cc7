"""Additive fusion: log-odds = bias + each signal's contribution, from the trees and from fixed curves."""

from collections.abc import Sequence
from dataclasses import dataclass

import msgspec
import numpy as np

from ..core.errors import RingfenceError
from ..core.scorer import Signal
from ..core.tables import Array
from .budget import Thresholds, Traffic
from .trees import Trees


class Curve(msgspec.Struct):
    """A piecewise-linear term of one signal. A missing signal adds nothing."""

    code: str
    values: list[float]
    log_odds: list[float]


@dataclass(frozen=True)
class Fusion:
    bias: float
    curves: Sequence[Curve]
    trees: Trees | None = None
    tree_codes: Sequence[str] = ()
    calibrated: bool = False  # on real labels, so that a score is a probability
    thresholds: Thresholds = Thresholds()  # noqa: RUF009 (frozen)
    traffic: Traffic | None = None  # with it, thresholds follow the policy's budget
    traffic_codes: Sequence[str] = ()

    @property
    def whole_bias(self) -> float:
        return self.bias + (float(self.trees.bias[0]) if self.trees else 0.0)


class Fuser:
    """A fusion, bound to the order in which an engine gives its signals."""

    def __init__(self, fusion: Fusion, signals: Sequence[Signal]) -> None:
        columns = {signal.code: column for column, signal in enumerate(signals)}
        if unknown := {*fusion.tree_codes, *(curve.code for curve in fusion.curves)} - columns.keys():
            raise RingfenceError(f"The model needs signals that this release lacks: {', '.join(sorted(unknown))}")
        self.bias, self._trees = fusion.whole_bias, fusion.trees
        if fusion.trees:
            tree_columns = np.array([columns[code] for code in fusion.tree_codes], np.int32)
            self._trees = fusion.trees._replace(columns=tree_columns[fusion.trees.columns])
        self._curves = [(columns[c.code], np.array(c.values), np.array(c.log_odds)) for c in fusion.curves]
        self.background = _background(fusion, columns)

    def contributions(self, signals: Array) -> Array:
        out = self._trees.contributions(signals) if self._trees else np.zeros(signals.shape)
        for column, values, log_odds in self._curves:
            signal = signals[:, column]
            out[:, column] += np.where(signal == signal, np.interp(signal, values, log_odds), 0)
        return out


def _background(fusion: Fusion, columns: dict[str, int]) -> Array:
    """Signals of ordinary events. With no traffic to go by, one event with each curve at its calmest."""
    if fusion.traffic is None:
        rows = np.full((1, len(columns)), np.nan, np.float32)
        for curve in fusion.curves:
            rows[0, columns[curve.code]] = curve.values[int(np.argmin(np.abs(curve.log_odds)))]
        return rows
    rows = np.full((len(fusion.traffic.signals), len(columns)), np.nan, np.float32)
    for code, values in zip(fusion.traffic_codes, fusion.traffic.signals.T, strict=True):
        if code in columns:
            rows[:, columns[code]] = values
    return rows
