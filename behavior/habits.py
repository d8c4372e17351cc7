"""A payment against its payer's own earlier payments. It is never part of its own baseline."""

import numpy as np

from ..core.clock import DAY, HOUR
from ..core.jit import kernel
from ..core.rows import PAYMENT
from ..core.scorer import Group, Signal, record_of
from ..core.tables import NONE, SLOT, Array, Record, find, grown, grown_map, put

MOST_WALKED = 64
_SMALLEST_SPREAD = 0.25  # of log amounts, so that a payer of one fixed amount has a finite score
_CLIP = 2.0

SIGNALS = (
    Signal("amount", "the amount is {}", "amount", "the amount is in a foreign currency"),
    Signal("round_amount", "the amount is a multiple of {}", "number"),
    Signal("hour", "the payment was made at {}h UTC"),
    Signal("amount_over_usual", "the amount is {} times the payer's usual one", "number", "the payer has no history"),
    Signal("amount_deviation", "the amount is {} standard deviations from the payer's usual one", "number"),
    Signal("amount_over_largest", "the amount is {} times the payer's largest until a week ago", "number"),
    Signal("usual_spend", "the payer usually pays about {}", "amount"),
    Signal("day_over_usual", "the payer's payments in the last day were {} times their usual size", "number"),
    Signal("week_over_usual", "the payer's payments in the last week were {} times their usual size", "number"),
    Signal("week_peak", "the payer's largest payment in the last week was {} times their usual size", "number"),
    Signal("large_this_week", "the payer made {} unusually large payments in the last week"),
    Signal("payments_hour", "the payer made {} other payments in the last hour"),
    Signal("usual_hour", "{} of the payer's payments are made at this time of day", "share"),
    Signal("usual_type", "{} of the payer's payments are of this type", "share"),
    Signal("usual_channel", "{} of the payer's payments use this channel", "share"),
    Signal("usual_category", "{} of the payer's payments are in this category", "share"),
    Signal("usual_country", "{} of the payer's payments are made in this country", "share"),
)
_OUT = record_of(SIGNALS)
# The baseline in an entry is the one from before it.
_ENTRY = np.dtype(
    [
        ("time", "i8"),
        ("amount", "f8"),
        ("previous", "i4"),
        ("count", "f4"),
        ("mean", "f4"),
        ("log_mean", "f4"),
        ("log_variance", "f4"),
        ("codes", "u2", 4),
    ],
    align=True,
)


@kernel
def _spread(entry: Record) -> float:
    return np.sqrt(entry.log_variance + _SMALLEST_SPREAD**2 + 1 / entry.count)


@kernel
def _write(entries: Array, number: int, row: Record, previous: int) -> None:
    entry = entries[number]
    if previous == NONE:
        entry.count = entry.mean = entry.log_mean = entry.log_variance = 0
    else:
        entries[number] = entries[previous]
        if entry.amount > 0:
            # Clipped, so that a few large frauds do not become the payer's normal.
            step = np.log1p(entry.amount) - entry.log_mean
            if entry.count >= 3:
                step = min(max(step, -_CLIP * _spread(entry)), _CLIP * _spread(entry))
            entry.count += 1
            rate = 1 / min(entry.count, 200)
            entry.mean += rate * (np.expm1(entry.log_mean + step) - entry.mean)
            entry.log_mean += rate * step
            entry.log_variance = (1 - rate) * (entry.log_variance + rate * step**2)
    entry.time, entry.amount, entry.previous = row.time, row.amount, previous
    entry.codes[0], entry.codes[1], entry.codes[2], entry.codes[3] = row.type, row.channel, row.category, row.country


@kernel
def _take(latest: Array, entries: Array, sizes: Array, rows: Array, keep: bool) -> None:
    number = sizes[0]
    for at in range(len(rows)):
        row = rows[at]
        if row.kind == PAYMENT:
            previous = find(latest, row.payer) if row.payer != 0 else NONE
            _write(entries, number, row, previous)
            if keep and row.payer != 0:
                put(latest, row.payer, number)
                sizes[1] += previous == NONE
            number += 1
    if keep:
        sizes[0] = number


@kernel
def _compare_amounts(entries: Array, now: Record, out: Record) -> None:
    out.usual_spend, out.amount_over_usual = now.mean, now.amount / now.mean
    out.amount_deviation = (np.log1p(now.amount) - now.log_mean) / _spread(now)
    day = week = day_sum = week_sum = out.large_this_week = 0.0
    largest, at = np.nan, now.previous
    for _ in range(MOST_WALKED):
        if at == NONE:
            break
        entry, at = entries[at], entries[at].previous
        if not entry.amount > 0:
            continue
        gap = now.time - entry.time
        if gap > 7 * DAY:
            largest = np.fmax(largest, entry.amount)
            continue
        day, day_sum = day + (gap <= DAY), day_sum + entry.amount * (gap <= DAY)
        week, week_sum = week + 1, week_sum + entry.amount
        out.week_peak = np.fmax(out.week_peak, entry.amount / now.mean)
        out.large_this_week += entry.amount > 3 * now.mean
    out.day_over_usual, out.week_over_usual = day_sum / day / now.mean, week_sum / week / now.mean
    out.amount_over_largest = now.amount / largest


@kernel
def _compare_habits(entries: Array, now: Record, out: Record) -> None:
    walked = same_hour = types = channels = categories = countries = out.payments_hour = 0.0
    at = now.previous
    while at != NONE and walked < MOST_WALKED:
        entry, at = entries[at], entries[at].previous
        walked += 1
        out.payments_hour += abs(now.time - entry.time) <= HOUR
        same_hour += (now.time - entry.time + 2 * HOUR) % DAY <= 4 * HOUR
        types += entry.codes[0] == now.codes[0]
        channels += entry.codes[1] == now.codes[1]
        categories += entry.codes[2] == now.codes[2]
        countries += entry.codes[3] == now.codes[3]
    out.usual_hour = same_hour / walked
    out.usual_type = types / walked if now.codes[0] else np.nan
    out.usual_channel = channels / walked if now.codes[1] else np.nan
    out.usual_category = categories / walked if now.codes[2] else np.nan
    out.usual_country = countries / walked if now.codes[3] else np.nan


@kernel
def _measure(entries: Array, numbers: Array, outs: Array) -> None:
    for row in range(len(numbers)):
        now, out = entries[numbers[row]], outs[row, 0]
        out.amount, out.hour = now.amount, now.time % DAY // HOUR
        for step in (0.01, 1.0, 5.0, 10.0, 50.0, 100.0):
            if now.amount > 0 and (step < 1 or now.amount % step == 0):
                out.round_amount = step
        if now.count > 0:
            _compare_amounts(entries, now, out)
        _compare_habits(entries, now, out)


class Habits:
    part = "behavior"
    group: Group = "behavior"
    signals: tuple[Signal, ...] = SIGNALS

    def __init__(self) -> None:
        self._latest, self._entries = np.zeros(0, SLOT), np.zeros(0, _ENTRY)
        self._sizes = np.zeros(2, np.int64)  # payments, payers

    def apply(self, rows: Array) -> None:
        self._take(rows, keep=True)

    def stage(self, rows: Array) -> None:
        self._take(rows, keep=False)

    def measure(self, payments: Array) -> Array:
        out = np.full((len(payments), len(SIGNALS)), np.nan, np.float32)
        _measure(self._entries, payments, out.view(_OUT))
        return out

    def _take(self, rows: Array, keep: bool) -> None:
        payments, payers = self._sizes.tolist()
        self._entries = grown(self._entries, payments + len(rows))
        self._latest = grown_map(self._latest, payers + len(rows))
        _take(self._latest, self._entries, self._sizes, rows, keep)
