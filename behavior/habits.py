"""A payment against its payer's own earlier payments. It is never part of its own baseline."""

import numpy as np

from ..core.clock import DAY, HOUR
from ..core.jit import kernel
from ..core.rows import PAYMENT, PAYMENT_LABEL
from ..core.scorer import Group, Scorer, Signal, record_of
from ..core.tables import NONE, SLOT, Array, Record, find, grown, grown_map, put
from .baselines import SPREAD, USUAL, Baselines, is_out

MOST_WALKED = 64
RECENT = 10
_MEMORY = 100
_NEWCOMER = 3  # payments
# What a baseline holds, each with its smallest spread. A category or country is a few bits of its hash.
FEATURES = (
    *(("amount", 0.25), ("pace", 0.5), ("time of day", 0.2), ("time of day", 0.2)),
    *[("merchant category", 0.2)] * 3,
    *[("place", 0.2)] * 2,
    *[("place", 0.5)] * 2,
)

SIGNALS = (
    Signal("amount", "the amount is {}", "amount", "the amount is in a foreign currency"),
    Signal("round_amount", "the amount is a multiple of {}", "number"),
    Signal("hour", "the payment was made at {}h UTC"),
    Signal("amount_over_usual", "the amount is {} times the payer's usual one", "number", "the payer has no history"),
    Signal("amount_deviation", "the amount is {} standard deviations from the payer's usual one", "number"),
    Signal("amount_drift", "the amount is {} standard deviations from the payer's usual one of months", "number"),
    Signal(
        "newcomer_deviation",
        "the payer is new, and the amount is {} standard deviations from that of similar customers",
        "number",
        "the payer has a history of their own",
    ),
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
_ENTRY = np.dtype(
    [("time", "i8"), ("amount", "f8"), ("previous", "i4"), ("drifts", "f4", 2), ("codes", "u2", 4)], align=True
)


@kernel
def _describe(row: Record, gap: float, values: Array) -> None:
    angle = 2 * np.pi * (row.time % DAY) / DAY
    values[0], values[1] = np.log1p(row.amount) if row.amount > 0 else np.nan, np.log1p(gap / 60e6)
    values[2], values[3], values[9], values[10] = np.sin(angle), np.cos(angle), row.latitude, row.longitude
    for bit in range(5):
        code = row.category if bit < 3 else row.country
        values[4 + bit] = (code >> bit) & 1 if code else np.nan


@kernel
def _take(latest: Array, entries: Array, sizes: Array, rows: Array, keep: bool, values: Array, whose: Array) -> None:
    place = 0
    for at in range(len(rows)):
        row = rows[at]
        if row.kind == PAYMENT:
            entry, previous = entries[sizes[0] + place], find(latest, row.payer) if row.payer != 0 else NONE
            entry.time, entry.amount, entry.previous = row.time, row.amount, previous
            entry.codes[0], entry.codes[1] = row.type, row.channel
            entry.codes[2], entry.codes[3] = row.category, row.country
            _describe(row, np.nan if previous == NONE else abs(row.time - entries[previous].time), values[place])
            whose[place, 0], whose[place, 1] = row.payer, 2 + row.channel + 65_536 * row.type
            if keep and row.payer != 0:
                put(latest, row.payer, sizes[0] + place)
                sizes[1] += previous == NONE
            place += 1
    sizes[0] += place * keep


@kernel
def _compare_amounts(entries: Array, baselines: Record, number: int, out: Record) -> None:
    now, kept = entries[number], baselines.kept[number]
    usual = np.expm1(kept[USUAL, 0])
    out.usual_spend, out.amount_over_usual, out.amount_drift = usual, now.amount / usual, now.drifts[0]
    out.amount_deviation = (np.log1p(now.amount) - kept[USUAL, 0]) / kept[SPREAD, 0]
    day = week = day_sum = week_sum = out.large_this_week = 0.0
    largest, at = np.nan, now.previous
    for _ in range(MOST_WALKED):
        if at == NONE:
            break
        earlier, entry, at = at, entries[at], entries[at].previous
        if not entry.amount > 0:
            continue
        gap = now.time - entry.time
        if gap > 7 * DAY:
            if not is_out(baselines.entries, baselines.marks, earlier, number):
                largest = np.fmax(largest, entry.amount)
            continue
        day, day_sum = day + (gap <= DAY), day_sum + entry.amount * (gap <= DAY)
        week, week_sum = week + 1, week_sum + entry.amount
        out.week_peak = np.fmax(out.week_peak, entry.amount / usual)
        out.large_this_week += entry.amount > 3 * usual
    out.day_over_usual, out.week_over_usual = day_sum / day / usual, week_sum / week / usual
    out.amount_over_largest = now.amount / largest


@kernel
def _compare_habits(entries: Array, baselines: Record, number: int, out: Record) -> None:
    walked = same_hour = types = channels = categories = countries = out.payments_hour = 0.0
    now, at = entries[number], entries[number].previous
    for _ in range(MOST_WALKED):
        if at == NONE:
            break
        earlier, entry, at = at, entries[at], entries[at].previous
        out.payments_hour += abs(now.time - entry.time) <= HOUR
        if not is_out(baselines.entries, baselines.marks, earlier, number):
            walked += 1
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
def _measure(entries: Array, baselines: Record, numbers: Array, outs: Array) -> None:
    for row in range(len(numbers)):
        number, now, out = numbers[row], entries[numbers[row]], outs[row, 0]
        out.amount, out.hour = now.amount, now.time % DAY // HOUR
        for step in (0.01, 1.0, 5.0, 10.0, 50.0, 100.0):
            if now.amount > 0 and (step < 1 or now.amount % step == 0):
                out.round_amount = step
        if baselines.entries[number].count < _NEWCOMER:
            out.newcomer_deviation = now.drifts[1]
        if baselines.entries[number].count > 0 and baselines.kept[number, USUAL, 0] > 0:
            _compare_amounts(entries, baselines, number, out)
        _compare_habits(entries, baselines, number, out)


@kernel
def _recent(entries: Array, numbers: Array, out: Array) -> None:
    for row in range(len(numbers)):
        at = numbers[row]
        for step in range(RECENT):
            out[row, RECENT - 1 - step], at = at, NONE if at == NONE else entries[at].previous


class Habits(Scorer):
    """A payer's peers are those who make the same type of payment through the same channel."""

    part = "behavior"
    group: Group = "behavior"
    signals = SIGNALS

    def __init__(self) -> None:
        self.baselines = Baselines(PAYMENT, PAYMENT_LABEL, [floor for _, floor in FEATURES], _MEMORY)
        self._latest, self.entries = np.zeros(0, SLOT), np.zeros(0, _ENTRY)
        self._sizes = np.zeros(2, np.int64)  # payments, payers

    def take(self, rows: Array, *, keep: bool) -> None:
        (first, payers), count = self._sizes.tolist(), int(np.count_nonzero(rows["kind"] == PAYMENT))
        self.entries, self._latest = grown(self.entries, first + count), grown_map(self._latest, payers + count)
        values, whose = np.empty((count, len(FEATURES)), np.float32), np.empty((count, 2), np.uint64)
        _take(self._latest, self.entries, self._sizes, rows, keep, values, whose)
        self.entries["drifts"][first : first + count] = self.baselines.take(rows, values, whose, keep=keep)[1][:, :, 0]

    def measure(self, numbers: Array) -> Array:
        out = np.full((len(numbers), len(SIGNALS)), np.nan, np.float32)
        _measure(self.entries, self.baselines.tables, numbers, out.view(_OUT))
        return out

    def recent(self, numbers: Array) -> Array:
        """For each payment, its payer's last ones, with itself at the end. NONE fills the start."""
        _recent(self.entries, numbers, out := np.empty((len(numbers), RECENT), np.int32))
        return out
