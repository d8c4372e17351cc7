"""The supervised sequence model, as a scorer: a payer's last payments, with no features made by hand."""

from collections.abc import Sequence

import numpy as np

from ..core.clock import HOUR
from ..core.networks import in_parts, load_network
from ..core.scorer import Group, Scorer, Signal
from ..core.tables import NONE, Array
from .encoder import Encoder
from .habits import Habits

SIGNALS = (Signal("sequence", "the sequence model rates the payer's last payments at {} risk", "log_odds"),)


def sequence_steps(habits: Habits, encoder: Encoder, numbers: Array) -> Array:
    """[payment, step, input]: each step's columns, its age, and whether there is one."""
    recent = habits.recent(numbers)
    times, steps = habits.entries["time"][recent], np.ones((*recent.shape, encoder.encoded.shape[1] + 2), np.float32)
    steps[..., :-2], steps[..., -2] = encoder.encoded[recent], np.log1p(np.abs(times[:, -1:] - times) / HOUR) / 3
    steps[recent == NONE] = 0
    return steps


class SequenceScorer(Scorer):
    """Averages its networks."""

    part = "behavior"
    group: Group = "behavior"
    signals = SIGNALS

    def __init__(self, habits: Habits, encoder: Encoder, networks: Sequence[bytes]) -> None:
        self._habits, self._encoder, self._networks = habits, encoder, list(map(load_network, networks))

    def take(self, rows: Array, *, keep: bool) -> None:
        self._encoder.take(rows, keep=keep)

    def measure(self, numbers: Array) -> Array:
        return in_parts(lambda part: self.run(sequence_steps(self._habits, self._encoder, part)), numbers, 1)

    def run(self, steps: Array) -> Array:
        return sum(network.run(None, {"steps": steps})[0] for network in self._networks) / len(self._networks)
