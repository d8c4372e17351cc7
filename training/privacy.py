"""Differential privacy for a site's updates: Gaussian noise, and its exact account."""

import math
import os

import numpy as np
from scipy.optimize import brentq
from scipy.special import log_ndtr, ndtr, ndtri

from ..core.tables import Array


def _delta(epsilon: float, distance: float) -> float:
    """Of telling apart two normal distributions this many deviations apart (Balle and Wang 2018, theorem 8)."""
    ratio = epsilon / distance
    return float(ndtr(distance / 2 - ratio) - math.exp(epsilon + log_ndtr(-distance / 2 - ratio)))


def noise_multiplier(epsilon: float, delta: float, releases: int) -> float:
    """The least noise, as a multiple of each release's sensitivity, that makes all of them together (ε, δ)-private.

    Gaussian mechanisms compose to one whose distance is the root of the sum of their squares, also when each depends
    on the earlier ones (Dong, Roth and Su 2022). So this is exact, and no mere bound.
    """
    distance = brentq(lambda distance: _delta(epsilon, distance) - delta, 1e-9, 1e5)
    return math.sqrt(releases) / float(distance)  # pyright: ignore[reportArgumentType]


def clipped(update: Array, norm: float) -> Array:
    update = np.nan_to_num(update.astype(float), posinf=0, neginf=0)
    return update * (norm / max(float(np.linalg.norm(update)), norm))


def secret_noise(count: int) -> Array:
    """Standard normal, from the system's randomness: noise that came from the seed could be taken off again."""
    return ndtri(((np.frombuffer(os.urandom(8 * count), np.uint64) >> 12) + 0.5) / 2**52)
