"""The biometric half: is this how the person types, points and moves through pages?"""

from typing import NamedTuple

import numpy as np

from ..core.biometrics import MEASURES, MODALITIES, WIDTH
from ..core.networks import in_parts, load_network
from ..core.rows import NAMED, SESSION, SESSION_LABEL, cells_of, split_cells
from ..core.tables import Array
from .baselines import Baselines
from .model import Line

CODE = 32
FEWEST_SESSIONS = 3
MEMORY = 20
_FLOOR = 0.03
_FURTHEST = 3.0  # spreads: one slip must not outweigh the rest
ERRORS = ("own", "anchor", "peers", "code", "code_anchor", "code_peers", "reconstruction")
# Until it is trained. A person's own sessions lie about 0.8 spreads away.
_UNTRAINED = Line([8.0, 2.0, 0.0, 0.0, 0.0, 0.0, 0.0], -9.0)
_SUREST = 8.0


def read_steps(rows: Array, modality: str) -> Array:
    """[session, measure, value], with NaN for what a session lacks."""
    (owners, cells), names = cells_of(rows, SESSION, NAMED), MODALITIES[modality]
    steps = np.full((int((rows["kind"] == SESSION).sum()), len(names) * WIDTH), np.nan, np.float32)
    slots, values = split_cells(cells)
    slots -= 1 + MEASURES[next(iter(names))] * WIDTH
    own = (slots >= 0) & (slots < steps.shape[1])
    steps[owners[own], slots[own]] = values[own]
    return steps.reshape(len(steps), len(names), WIDTH)


def has_any(steps: Array) -> Array:
    return ~np.isnan(steps).all(axis=(1, 2))


def _mean(values: Array, axis: int | tuple[int, ...] = 1) -> Array:
    return np.nansum(values, axis) / np.maximum((~np.isnan(values)).sum(axis), 1)


class Judged(NamedTuple):
    errors: Array  # [session, ERRORS]; NaN where there is no trace, or no baseline yet
    strangest: Array  # the measure


class Modality:
    """A person has a baseline for each channel, as nobody types on a phone as on a keyboard."""

    def __init__(self, name: str, onnx: bytes | None, line: Line | None) -> None:
        self.name, self._network, self._line = name, onnx and load_network(onnx), line or _UNTRAINED
        self._width = len(MODALITIES[name]) * WIDTH
        self._baselines = Baselines(SESSION, SESSION_LABEL, np.full(self._width + CODE * bool(onnx), _FLOOR), MEMORY)

    def judge(self, rows: Array, steps: Array, *, keep: bool) -> Judged:
        """`rows` are sessions and their labels alone, and `steps` has a place for each session."""
        traced, sessions = has_any(steps), rows["kind"] == SESSION
        errors, strangest = np.full((len(steps), len(ERRORS)), np.nan, np.float32), np.zeros(len(steps), np.int64)
        wanted = ~sessions
        wanted[sessions] = traced
        if wanted.any():
            rows, steps = rows[wanted], steps[traced]
            values, rebuilt = steps.reshape(len(steps), self._width), np.zeros(len(steps))
            if self._network:
                coded = in_parts(self._encode, steps, CODE + 1)
                values, rebuilt = np.hstack([values, coded[:, :CODE]]), coded[:, CODE]
            own = rows[rows["kind"] == SESSION]
            channels = own["channel"].astype(np.uint64) + np.uint64(2)
            whose = np.column_stack([own["payer"] ^ channels, channels])
            *deviations, counts = self._baselines.compare(rows, values, whose, keep=keep)
            far = [np.minimum(np.abs(part), _FURTHEST) for part in deviations]
            columns = [*(_mean(part[:, : self._width]) for part in far), *(_mean(p[:, self._width :]) for p in far)]
            errors[traced] = np.where(counts[:, None] >= FEWEST_SESSIONS, np.column_stack([*columns, rebuilt]), np.nan)
            strangest[traced] = _mean(np.abs(deviations[0][:, : self._width]).reshape(steps.shape), 2).argmax(axis=1)
        return Judged(errors, strangest)

    def log_odds(self, errors: Array) -> Array:
        """That the session is someone else's, from even odds."""
        return _SUREST * np.tanh((errors @ np.array(self._line.weights) + self._line.bias) / _SUREST)

    def _encode(self, steps: Array) -> Array:
        code, errors = self._network.run(None, {"steps": steps})  # pyright: ignore
        code /= np.linalg.norm(code, axis=1, keepdims=True) + 1e-9
        return np.column_stack([code, _mean(np.where(np.isnan(steps), np.nan, errors), (1, 2))])
