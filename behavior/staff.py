"""An employee's session against their own past in the same role. A promotion starts from the new role's baseline."""

from typing import NamedTuple

import numpy as np

from ..core.clock import DAY, HOUR
from ..core.jit import kernel
from ..core.rows import MEGABYTES, MINUTES, NAMED, STAFF, STAFF_LABEL, SYSTEMS, cells_of, split_cells
from ..core.scorer import Group, Ledger, Signal
from ..core.tables import NONE, SLOT, Array, Record, grown, grown_map, row_of
from .baselines import SPREAD, USUAL, VALUE, Baselines, clipped, is_out

VOLUMES = {
    "megabytes": "the download",
    "accounts": "the number of accounts opened",
    "amount": "the amount handled",
    "minutes": "the session's length",
}
_WIDTH = len(VOLUMES)
_FLOOR, _MEMORY = 0.15, 25
_WINDOW, _MOST_WALKED = 30 * DAY, 128
_SETTLED = 8  # sessions in a role
_DRIFT_SESSIONS, _DRIFT_CLIP = 5, 3.0
_COLLEAGUES_FADE, _PRIOR_WEIGHT = 10 * HOUR, 3.0
_MONTH_END_RISE = 0.4  # in logarithms, until a department's own is known
_STILL_NEW = 3 * DAY
_COMMON_SHARE = 0.25

SIGNALS = (
    *(
        Signal(f"{name}_z", f"{words} is {{}} standard deviations above the employee's last 30 days", "number")
        for name, words in VOLUMES.items()
    ),
    *(
        Signal(
            f"{name}_drift", f"{words} has crept {{}} standard errors above the employee's long-term level", "number"
        )
        for name, words in VOLUMES.items()
    ),
    Signal("off_hours", "the log-in is {} hours from the employee's usual times", "number"),
    Signal("unusual_weekend", "the employee hardly ever works at weekends", "flag", "it is a usual working day"),
    Signal("bulk_download", "the download is {} standard deviations more than the day's work explains", "number"),
    Signal(
        "rare_systems", "the employee used systems that are new to them and rare in their role (weight {})", "number"
    ),
)
# Counts and recent sums, by a person, role or department, or by one of these with a system.
_TALLY = np.dtype([("time", "i8"), ("count", "i4"), ("other", "i4"), ("weight", "f4", _WIDTH), ("sum", "f4", _WIDTH)])


class _Tables(NamedTuple):
    size: Array
    slots: Array
    tallies: Array


@kernel
def _tally(tables: _Tables, key: int, keep: bool) -> Record:
    return tables.tallies[row_of(tables.slots, tables.size, 0, key, keep)]


@kernel
def _last_month(notes: Array, baselines: Record, number: int, volume: int) -> tuple[float, float]:
    """Mean and spread. With few sessions they lean on the baseline, which for a newcomer is that of the role."""
    usual, spread = baselines.kept[number, USUAL, volume], baselines.kept[number, SPREAD, volume]
    count, total, squares, at = 0, 0.0, 0.0, notes[number].previous
    for _ in range(_MOST_WALKED):
        if at == NONE or notes[number].time - notes[at].time > _WINDOW:
            break
        if not np.isnan(notes[at].level[volume]) and not is_out(baselines.entries, baselines.marks, at, number):
            deviation = notes[at].level[volume] - usual
            count, total, squares = count + 1, total + deviation, squares + deviation**2
        at = notes[at].previous
    variance = (squares - total**2 / (count + 1) + _SETTLED * spread**2) / (count + _SETTLED)
    return usual + total / (count + 1), max(np.sqrt(variance * (1 + 1 / (count + 1))), _FLOOR)


@kernel
def _note_rise(tally: Record, volume: int, rise: float, fade: float) -> None:
    tally.weight[volume], tally.sum[volume] = tally.weight[volume] * fade + 1, tally.sum[volume] * fade + rise


@kernel
def _compare_volumes(
    tables: _Tables, notes: Array, baselines: Record, number: int, row: Record, keep: bool, out: Array
) -> None:
    """What rises for the whole department, today or at every month end, is taken off first."""
    note, today, month_ends = notes[number], _tally(tables, row.payee, keep), _tally(tables, ~row.payee, keep)
    fade, settled = (
        np.exp(min(today.time - row.time, 0) / _COLLEAGUES_FADE),
        baselines.entries[number].count >= _SETTLED,
    )
    for volume in range(_WIDTH):
        (mean, spread), value = _last_month(notes, baselines, number, volume), baselines.kept[number, VALUE, volume]
        expected = note.month_end * (month_ends.sum[volume] + _MONTH_END_RISE) / (month_ends.weight[volume] + 1)
        rise = (today.sum[volume] * fade + _PRIOR_WEIGHT * expected) / (today.weight[volume] * fade + _PRIOR_WEIGHT)
        rise = max(rise, expected / 2, 0)
        out[volume], note.level[volume] = (value - rise - mean) / spread, clipped(value - rise, mean, spread)
        note.anchored[volume] = note.anchored[volume] - rise / spread if settled else np.nan
        if keep and settled and not np.isnan(value - mean):
            own = clipped(value - mean, rise, spread)
            _note_rise(today, volume, own, fade)
            if note.month_end:
                _note_rise(month_ends, volume, own, 0.995)
        count, total, at = 0, 0.0, number
        while at != NONE and count < _DRIFT_SESSIONS and not np.isnan(notes[at].anchored[volume]):
            count, total = count + 1, total + min(max(notes[at].anchored[volume], -_DRIFT_CLIP), _DRIFT_CLIP)
            at = notes[at].previous
        out[_WIDTH + volume] = total / np.sqrt(count)
    if keep and settled:
        today.time = max(today.time, row.time)


@kernel
def _is_weekend(time: int) -> bool:
    return (time // DAY + 3) % 7 >= 5


@kernel
def _compare_times(notes: Array, baselines: Record, number: int, out: Array) -> None:
    """The third nearest log-in counts, so that one or two odd ones make no habit."""
    time, at, walked, weekends = notes[number].time, notes[number].previous, 0, 0
    first = second = third = DAY
    for _ in range(_MOST_WALKED // 2):
        if at != NONE:
            if not is_out(baselines.entries, baselines.marks, at, number):
                gap = abs((time - notes[at].time + DAY // 2) % DAY - DAY // 2)
                first, second, third = min(first, gap), min(second, max(first, gap)), min(third, max(second, gap))
                walked, weekends = walked + 1, weekends + _is_weekend(notes[at].time)
            at = notes[at].previous
    if walked >= _SETTLED:
        out[2 * _WIDTH], out[2 * _WIDTH + 1] = third / HOUR, _is_weekend(time) and weekends < 0.05 * walked


@kernel
def _rare_systems(tables: _Tables, row: Record, person: Record, role: Record, systems: Array, keep: bool) -> float:
    others, weight = role.other - (person.count > 0), 0.0
    for at in range(len(systems)):
        own, of_role = (
            _tally(tables, row.payer ^ row.card ^ systems[at], keep),
            _tally(tables, row.card ^ systems[at], keep),
        )
        if own.count == 0 or row.time - own.time < _STILL_NEW:
            weight += max(1 - (of_role.count - (own.count > 0)) / max(others, 1) / _COMMON_SHARE, 0)
        if keep and own.count == 0:
            own.count, own.time, of_role.count = 1, row.time, of_role.count + 1
    known = person.count >= _SETTLED or (others >= 3 and role.count >= _SETTLED * others)
    return weight if known and len(systems) else np.nan


@kernel
def _take(
    tables: _Tables,
    notes: Array,
    values: Array,
    baselines: Record,
    first: int,
    rows: Array,
    systems: tuple[Array, Array],
    keep: bool,
) -> None:
    starts, keys = systems
    for at in range(len(rows)):
        row, number = rows[at], first + at
        person, role = _tally(tables, row.payer ^ row.card, keep), _tally(tables, row.card, keep)
        notes[number].time, notes[number].previous = row.time, person.other if person.count else NONE
        _compare_volumes(tables, notes, baselines, number, row, keep, values[number])
        _compare_times(notes, baselines, number, values[number])
        values[number, -2] = values[number, 0] - np.fmax(np.fmax(values[number, 1], values[number, 2]) * 0.7, 0)
        values[number, -1] = _rare_systems(tables, row, person, role, keys[starts[at] : starts[at + 1]], keep)
        if keep:
            role.count, role.other = role.count + 1, role.other + (person.count == 0)
            person.count, person.other = person.count + 1, number


def _volumes(rows: Array, own: Array) -> Array:
    volumes, (owners, cells) = np.full((len(own), _WIDTH), np.nan, np.float32), cells_of(rows, STAFF, NAMED)
    names, numbers = split_cells(cells)
    for place, name in ((0, MEGABYTES), (3, MINUTES)):
        volumes[owners[names == name], place] = numbers[names == name]
    volumes[:, 1], volumes[:, 2] = own["address"], own["amount"]
    return np.log1p(volumes)


class StaffHabits(Ledger):
    part = "behavior"
    group: Group = "behavior"
    signals = SIGNALS

    def __init__(self) -> None:
        super().__init__(time="i8", previous="i4", level=("f4", _WIDTH), anchored=("f4", _WIDTH), month_end="?")
        self._baselines = Baselines(STAFF, STAFF_LABEL, [_FLOOR] * _WIDTH, _MEMORY)
        self._tables = _Tables(np.zeros(1, np.int64), np.zeros(0, SLOT), np.zeros(0, _TALLY))

    def take(self, rows: Array, *, keep: bool) -> None:
        if not ((rows["kind"] == STAFF) | (rows["kind"] == STAFF_LABEL)).any():
            return
        own, first, (owners, systems) = rows[rows["kind"] == STAFF], self.count, cells_of(rows, STAFF, SYSTEMS)
        notes, whose = (
            self.next_places(len(own), keep=keep)[1],
            np.column_stack([own["payer"] ^ own["card"], own["card"]]),
        )
        notes["anchored"] = self._baselines.take(rows, _volumes(rows, own), whose, keep=keep)[1][:, 0]
        days, day = own["time"].astype("M8[us]").astype("M8[D]"), np.timedelta64(1, "D")
        notes["month_end"] = (days + 3 * day).astype("M8[M]") != (days - day).astype("M8[M]")
        size, slots, tallies = self._tables
        most = int(size[0]) + 4 * len(own) + 2 * len(systems) + 1
        self._tables = _Tables(size, grown_map(slots, most), grown(tallies, most))
        systems = np.searchsorted(owners, np.arange(len(own) + 1)), systems
        _take(self._tables, self.notes, self.values, self._baselines.tables, first, own, systems, keep)
