"""Finds a new cluster of payments: up to three traits that come together far more often than on any earlier day.

After "What's Strange About Recent Events" (Wong, Moore, Cooper and Wagner 2005). It needs no labels and no model, so it
sees what the model misses.
"""

import itertools
from functools import cache

import numpy as np

from ..core.tables import Array

LEAST_SURPRISE = 10.0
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


def surprises(counts: Array, payments: int, earlier: Array, earlier_payments: Array) -> tuple[Array, Array]:
    """Each rule's Poisson log-likelihood ratio against its busiest earlier day, and its count on that day.

    The busiest day, not the mean, because payments come in bunches: pay days, and the usual fraud.
    """
    most = earlier.max(axis=0)
    expected = (most + 1) * max(payments / np.median(earlier_payments), 1.0)
    ratio = counts * np.log(np.maximum(counts, 1) / expected) - (counts - expected)
    return np.where(counts >= _LEAST_GROWTH * expected, ratio, 0), most
