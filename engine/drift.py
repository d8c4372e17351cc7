"""Tests for change, on histograms and counts by day. The latest day is always the first."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.ndimage import convolve1d

from ..core.monitoring import Day, Finding
from ..core.tables import Array
from ..graph.tallies import BANDS, band_of
from .model import Model

DRIFTED = 0.4  # the least population stability index that counts: a day is a small sample
FEWEST_FOR_DRIFT = 500
RECENT_DAYS = 3  # are no part of what is usual, or a change would soon hide itself
FEWEST_DAYS = 21  # in a history's first fortnight, everything is new
WEEK = 7
BINS = 40
_SMOOTHING = 1e-3  # or one empty band would make the index infinite
_BLUR = np.array([1, 2, 3, 2, 1]) / 9
_OVER_WORST_DAY = 4.0
_LATEST, _FEWEST_EXPECTED, _NEARLY_ALWAYS = 30, 30, 0.9
_RATE_FACTOR = 2.0
GROUPING_FIELDS = ("channel", "type")


class Shape(NamedTuple):
    """Which fields a payment came with."""

    group: str  # its channel and type
    fields: frozenset[str]


def usual_log_odds(model: Model) -> Array | None:
    traffic = model.fusion.traffic
    return None if traffic is None else model.fusion.whole_bias + traffic.components.sum(axis=1)


def usual_bands(model: Model) -> Array | None:
    return None if (log_odds := usual_log_odds(model)) is None else bands_of(log_odds)


def bands_of(log_odds: Array) -> Array:
    return np.bincount([band_of(value) for value in log_odds.tolist()], minlength=BANDS)


def stability_index(usual: Array, seen: Array) -> Array:
    """Of histograms along the last axis."""
    usual, seen = (counts / counts.sum(axis=-1, keepdims=True) + _SMOOTHING for counts in (usual, seen))
    return ((seen - usual) * np.log(seen / usual)).sum(axis=-1)


def bins_of(values: Array, is_log: Array) -> Array:
    """Fixed, so that they need no sample: each is 1.6 times as wide as the last. The final one is for the missing."""
    places = np.where(is_log, values + BINS // 2, 2 * np.arcsinh(4 * values) + 9)
    return np.nan_to_num(places.round().clip(0, BINS - 2), nan=BINS - 1).astype(np.uint8)


def shifts(histograms: Array) -> tuple[Array, Array]:
    """How far each signal's latest day is from an earlier week, and how far it may be. They go [day, signal, bin].

    Each signal's own past sets its limit, so that weekends and pay days pass.
    """
    # Blurred, or a busy merchant's count that creeps over a border would look like a leap.
    histograms = np.concatenate([convolve1d(histograms[..., :-1], _BLUR), histograms[..., -1:]], axis=-1)
    sums, days = np.concatenate([np.zeros_like(histograms[:1]), histograms.cumsum(axis=0)]), np.arange(len(histograms))
    # The oldest days have no earlier week, and take the one after: last month's pay day is among them.
    starts = np.where(days + RECENT_DAYS + WEEK <= len(days), days + RECENT_DAYS, days - WEEK)
    indexes = stability_index(sums[starts + WEEK] - sums[starts], histograms)
    return indexes[0], np.maximum(_OVER_WORST_DAY * indexes[RECENT_DAYS:].max(axis=0), DRIFTED)


def _by_field(shapes: Counter[Shape]) -> tuple[Counter[str], Counter[tuple[str, str]]]:
    sizes, given = Counter[str](), Counter[tuple[str, str]]()
    for shape, count in shapes.items():
        sizes.update({shape.group: count, "": count})
        for field in shape.fields:
            given["" if field in GROUPING_FIELDS else shape.group, field] += count
    return sizes, given


def missing_fields(today: Sequence[Shape], earlier: Counter[Shape]) -> Iterator[Finding]:
    """Each kind of payment is held to its own past, since one source may fail alone. `today` is in time order."""
    (sizes, given), lost = _by_field(earlier), dict[str, list[str]]()
    of_group = {"": list(today)}
    for shape in today:
        of_group.setdefault(shape.group, []).append(shape)
    for (group, field), count in sorted(given.items()):
        has, usual = [field in shape.fields for shape in of_group.get(group, ())], count / sizes[group]
        if count < _FEWEST_EXPECTED or len(has) < _LATEST or np.mean(has[-_LATEST:]) > usual / 2:
            continue
        gone_all_day = usual * len(has) >= _FEWEST_EXPECTED and np.mean(has) < usual / 10
        if usual >= _NEARLY_ALWAYS or gone_all_day:
            words = f"{np.mean(has[-_LATEST:]):.0%} of the latest {group or 'payments'} (usually {usual:.0%})"
            lost.setdefault(field, []).append(words)
    for field, places in lost.items():
        yield Finding(kind="missing_field", subject=field, text=f"The field {field} is in only {'; '.join(places[:3])}")


def outcome_changes(days: Sequence[Day]) -> Iterator[Finding]:
    if len(earlier := days[RECENT_DAYS:]) >= WEEK:
        rates, today = [day.alerts / day.payments for day in earlier], days[0]
        high = today.alerts >= max(_RATE_FACTOR * max(rates) * today.payments, _FEWEST_EXPECTED)
        low = (least := min(rates) * today.payments) >= _FEWEST_EXPECTED and today.alerts < least / _RATE_FACTOR
        if high or low:
            text = f"{today.alerts / today.payments:.1%} of the last day's payments were flagged"
            text += f", against {min(rates):.1%} to {max(rates):.1%} before"
            yield Finding(kind="alert_rate", subject="high" if high else "low", text=text)
    matured = np.array([(day.alerts, day.caught) for day in days if day.matured]).reshape(-1, 2)
    (alerts, caught), (usual_alerts, usual_caught) = matured[:WEEK].sum(axis=0), matured[WEEK:].sum(axis=0)
    expected = alerts * usual_caught / max(usual_alerts, 1)
    if min(expected, usual_caught) >= _FEWEST_EXPECTED and caught < expected / _RATE_FACTOR:
        text = f"{caught / alerts:.0%} of the last matured week's alerts were fraud"
        text += f", against {expected / alerts:.0%} before"
        yield Finding(kind="precision", subject="low", text=text)
