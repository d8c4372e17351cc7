"""Finds a new cluster of payments: up to three traits that come together far more often than on any earlier day.

After "What's Strange About Recent Events" (Wong, Moore, Cooper and Wagner 2005). It needs no labels and no model, so it
sees what the model misses.
"""

import itertools
from functools import cache
from typing import NamedTuple

import numpy as np

from ..core.tables import Array
from .drift import RECENT_DAYS

LEAST_SURPRISE = {1: 7.0, RECENT_DAYS: 13.0}  # by span in days: the longer finds a trickle
_LEAST_GROWTH = 2.0


@cache
def rules(traits: int) -> Array:
    """[rule, 3], the shorter first. A short rule repeats its last trait."""
    chosen = (own for size in (1, 2, 3) for own in itertools.combinations(range(traits), size))
    return np.array([(*own, own[-1], own[-1])[:3] for own in chosen])


def count_rules(traits: Array) -> Array:
    """`traits` is [payment, trait]."""
    values = traits.astype(np.float32)
    together = np.stack([(own := values[has]).T @ own for has in traits.T])
    return together[tuple(rules(traits.shape[1]).T)].astype(np.int32)


class Surge(NamedTuple):
    """For each rule: its count in the latest days, in its busiest earlier days, and what may be expected of it."""

    counts: Array
    most: Array
    expected: Array

    def surprise(self, rule: Array = slice(None), share: float = 1.0) -> Array:
        """A Poisson log-likelihood ratio, for this share of the count."""
        counts, expected = share * self.counts[rule], self.expected[rule]
        ratio = counts * np.log(np.maximum(counts, 1) / expected) - (counts - expected)
        return np.where(counts >= _LEAST_GROWTH * expected, ratio, 0)


def surge_of(by_day: Array, span: int) -> Surge:
    """`by_day` is [day, rule], the latest first.

    It goes by the busiest days, not by the mean, because payments come in bunches: so does the usual fraud.
    """
    sums = np.lib.stride_tricks.sliding_window_view(by_day, span, axis=0).sum(axis=2)
    most, traffic = sums[RECENT_DAYS:].max(axis=0), sums.max(axis=1)  # the commonest trait tells a busy day
    return Surge(sums[0], most, (most + 1) * max(traffic[0] / max(np.median(traffic[RECENT_DAYS:]), 1), 1.0))
