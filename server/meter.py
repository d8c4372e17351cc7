"""Counts scoring calls by the second, at a fixed cost for each."""

import math
import time

import numpy as np

from ..core.status import Load

SECONDS = 120
_FASTEST_MS, _STEPS_PER_DOUBLING, _STEPS = 0.1, 8, 160


class Meter:
    def __init__(self) -> None:
        self._seconds, self._payments = np.zeros(SECONDS + 1, int), np.zeros(SECONDS + 1, int)
        self._latencies = np.zeros((SECONDS + 1, _STEPS), int)

    def count(self, payments: int, began: float) -> None:
        """`began` is from `time.monotonic`."""
        second = int(now := time.monotonic())
        if self._seconds[slot := second % len(self._seconds)] != second:
            self._seconds[slot], self._payments[slot], self._latencies[slot] = second, 0, 0
        step = round(_STEPS_PER_DOUBLING * math.log2(max(1000 * (now - began) / _FASTEST_MS, 1)))
        self._payments[slot] += payments
        self._latencies[slot, min(step, _STEPS - 1)] += 1

    def load(self) -> Load:
        seconds = int(time.monotonic()) + np.arange(-SECONDS, 0)
        slots = seconds % len(self._seconds)
        current = self._seconds[slots] == seconds
        calls = (current @ self._latencies[slots]).cumsum()
        steps = np.searchsorted(calls, calls[-1] * np.array([0.5, 0.99]))
        p50, p99 = (_FASTEST_MS * 2 ** (steps / _STEPS_PER_DOUBLING)).tolist() if calls[-1] else (None, None)
        return Load((self._payments[slots] * current).tolist(), p50, p99)
