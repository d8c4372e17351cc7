"""From a log-in's raw timings and traces to the few measures that are stored. Nothing here knows a key."""

import json
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from .errors import InvalidInput

Array = Any
Measures = dict[str, list[float]]

WIDTH = 5  # the most values that a measure has
MOST_KEYS = 16
MOST_VALUES = 50_000
_LARGEST = 1e15
_QUANTILES = np.linspace(0.1, 0.9, WIDTH)
_STROKE_PAUSE_MS = 300
_FEWEST = 3
_PRESSED, _WHEEL = 1, 2

_OF_POINTERS = {
    "interval": "sampling rhythm",
    "step": "step size",
    "across": "sideways movement",
    "upright": "vertical movement",
    "speed": "speed",
    "acceleration": "acceleration",
    "turn": "turning",
    "length": "stroke length",
    "duration": "stroke duration",
    "detour": "straightness",
    "peak": "top speed",
    "start": "starting speed",
    "finish": "finishing speed",
    "pause": "pauses",
    "press": "length of presses",
    "aim": "delay before a press",
    "between_presses": "time between presses",
    "drag": "dragging speed",
    "wheel": "scrolling rhythm",
    "x": "horizontal position",
    "y": "vertical position",
    "pressure": "pressure",
}
# For each way of acting, its measures, with their names in reasons.
MODALITIES = {
    "typing": {"key_holds": "how long keys are held", "key_gaps": "the time between keys"}
    | {f"key{n}": f"the timing of keystroke {n}" for n in range(1, MOST_KEYS + 1)},
    **{
        pointer: {f"{pointer}_{name}": f"the {words}" for name, words in _OF_POINTERS.items()}
        for pointer in ("mouse", "touch")
    },
    "navigation": {"page_dwells": "the time on each page", "pages": "the number of pages"},
}
MEASURES = {name: place for place, name in enumerate(name for names in MODALITIES.values() for name in names)}
FIELDS = ("key_holds_ms", "key_gaps_ms", "mouse", "touch", "page_dwells_ms", "biometrics")


def _numbers(field: str, value: Any) -> Array:
    try:
        cells = re.findall(r"[^\s;,|\[\]]+", value) if isinstance(value, str) else value
        numbers = np.array([] if cells is None else cells, float, ndmin=1)
    except ValueError, TypeError:
        raise InvalidInput(field, "must be a list of numbers") from None
    if numbers.ndim != 1 or len(numbers) > MOST_VALUES or not (np.abs(numbers) < _LARGEST).all():
        raise InvalidInput(field, f"must be a list of at most {MOST_VALUES:,} finite numbers")
    return numbers


def _durations(fields: Mapping[str, Any], field: str) -> Array:
    if ((durations := _numbers(field, fields.get(field))) < 0).any():
        raise InvalidInput(field, "cannot be negative")
    return durations


def _object(field: str, value: Any) -> Mapping[str, Any]:
    try:
        value = json.loads(value or "{}") if isinstance(value, str) else value or {}
    except ValueError, RecursionError:
        value = None
    if not isinstance(value, Mapping):
        raise InvalidInput(field, "must be a JSON object of lists")
    return value


def _spread(samples: Mapping[str, Array], prefix: str = "") -> dict[str, Array]:
    """Each measure's quantiles, on a logarithmic scale."""
    return {
        prefix + name: np.log1p(np.interp(_QUANTILES * (len(values) - 1), np.arange(len(values)), np.sort(values)))
        for name, values in samples.items()
        if len(values) >= _FEWEST
    }


def _typing(holds: Array, gaps: Array) -> dict[str, Array]:
    if len(gaps) != max(len(holds) - 1, 0):
        raise InvalidInput("key_gaps_ms", "must have one value fewer than key_holds_ms")
    # A key that goes down before the last is up gives a negative flight.
    keys = [
        [*step] for step in zip(np.log1p(holds), np.log1p(gaps), np.arcsinh((gaps - holds[:-1]) / 100), strict=False)
    ]
    keys += [np.log1p(holds[-1:])] if len(holds) else []
    return _spread({"key_holds": holds, "key_gaps": gaps}) | {f"key{n}": k for n, k in enumerate(keys[:MOST_KEYS], 1)}


def _strokes(gaps: Array, moves: Array, speeds: Array, breaks: Array) -> dict[str, Array]:
    """A stroke is a run of moves with no pause and no change of button."""
    first, stop = np.flatnonzero(np.diff(np.concatenate([[True], breaks, [True]]))).reshape(-1, 2).T
    first, stop = first[stop - first >= _FEWEST], stop[stop - first >= _FEWEST]

    def total(values: Array) -> Array:
        sums = np.append(0, np.cumsum(values))
        return sums[stop] - sums[first]

    length = total(np.abs(moves))
    return {
        "length": length,
        "duration": total(gaps),
        "detour": 100 * np.maximum(1 - np.abs(total(moves)) / np.maximum(length, 1), 0),
        "peak": np.array([speeds[start:end].max() for start, end in zip(first, stop, strict=True)]),
        "start": speeds[first],
        "finish": speeds[stop - 1],
    }


def _pointer(field: str, trace: Mapping[str, Any]) -> dict[str, Array]:
    names = ("time_ms", "x", "y", "button", "pressure")
    time, x, y, button, pressure = (_numbers(f"{field}.{name}", trace.get(name)) for name in names)
    if not len(time) == len(x) == len(y) or len(button) not in (0, len(time)) or (np.diff(time) < 0).any():
        raise InvalidInput(field, "needs time_ms in rising order, and as many of x, y and, if given, button")
    button = button if len(button) else np.zeros(len(time))
    samples = {"wheel": np.diff(time[button == _WHEEL]), "pressure": 100 * np.abs(pressure)}
    time, x, y, pressed = (values[button != _WHEEL] for values in (time, x, y, button == _PRESSED))
    if len(time) <= _FEWEST:
        return {}
    gaps, moves, change = np.diff(time), np.diff(x + 1j * y), np.diff(pressed.astype(int))
    speeds, breaks = 1000 * np.abs(moves) / np.maximum(gaps, 1), (gaps > _STROKE_PAUSE_MS) | (change != 0)
    onward, downs, ups = ~breaks[1:] & ~breaks[:-1], time[1:][change == 1], time[1:][change == -1]
    ups = ups[int(pressed[0]) :]
    samples |= _strokes(gaps, moves, speeds, breaks) | {
        "interval": gaps[~breaks],
        "step": np.abs(moves[~breaks]),
        "across": np.abs(moves.real[~breaks]),
        "upright": np.abs(moves.imag[~breaks]),
        "speed": speeds[~breaks],
        "acceleration": np.abs(np.diff(speeds))[onward],
        "turn": np.abs(np.angle(moves[1:] * moves[:-1].conj(), deg=True))[onward],
        "pause": gaps[gaps > _STROKE_PAUSE_MS],
        "press": ups - downs[: len(ups)],
        "aim": gaps[change == 1],
        "between_presses": np.diff(downs),
        "drag": speeds[~breaks & pressed[1:]],
        "x": np.abs(x),
        "y": np.abs(y),
    }
    return _spread(samples, f"{field}_")


def derive(fields: Mapping[str, Any]) -> Measures:
    measures = _typing(_durations(fields, "key_holds_ms"), _durations(fields, "key_gaps_ms"))
    for pointer in ("mouse", "touch"):
        if trace := _object(pointer, fields.get(pointer)):
            measures |= _pointer(pointer, trace)
    if len(dwells := _durations(fields, "page_dwells_ms")):
        measures |= _spread({"page_dwells": dwells}) | {"pages": [np.log1p(len(dwells))]}
    for name, values in _object("biometrics", fields.get("biometrics")).items():
        measures[name] = numbers = _numbers("biometrics", values)
        if name not in MEASURES or not 0 < len(numbers) <= WIDTH or (np.abs(numbers) > 100).any():
            raise InvalidInput("biometrics", "must hold measures as Ringfence derives them")
    return {name: np.round(measures[name], 3).tolist() for name in sorted(measures)}
