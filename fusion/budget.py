"""From an alert budget to thresholds, by the scores of the traffic that a model version was trained up to."""

import math
from typing import NamedTuple

import msgspec
import numpy as np

from ..core.tables import Array
from .policy import Budget, Weights

FEWEST_OF_CHANNEL = 2_000


class Thresholds(msgspec.Struct, frozen=True):
    """In log-odds. A score above one calls for that action."""

    step_up: float = -1.0
    review: float = 1.0
    block: float | None = None

    def as_row(self) -> list[float]:
        return [self.step_up, self.review, math.inf if self.block is None else self.block]


class Traffic(NamedTuple):
    """A model's view of recent payments. It has no ids."""

    components: Array  # [payment, group]
    channels: Array  # [payment]
    signals: Array  # [some of the payments, signal]

    def thresholds(self, bias: float, budget: Budget, weights: Weights, channel: int | None = None) -> Thresholds:
        own = self.channels == channel
        components = self.components[own] if own.sum() >= FEWEST_OF_CHANNEL else self.components
        log_odds = bias + components @ np.array(msgspec.structs.astuple(weights))
        # An action's share comes on top of those of the stricter ones.
        shares = np.cumsum(budget.shares[::-1])[::-1].tolist()
        scores = np.quantile(log_odds, np.clip(1 - np.array(shares), 0, 1), method="inverted_cdf").tolist()
        return Thresholds(*(score if share else math.inf for score, share in zip(scores, shares, strict=True)))
