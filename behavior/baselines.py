"""What is normal for whom. Each person has a few running sums, from which an event can be taken out again.

The quick baseline follows a person's last events. The anchor counts days rather than events, over half a year, so that
neither a burst nor a daily drift moves it far.
"""

from typing import NamedTuple

import numpy as np

from ..core.clock import DAY
from ..core.jit import kernel
from ..core.rows import GENUINE, PAYMENT_LABEL, VOID
from ..core.tables import NONE, SLOT, Array, Record, find, grown, grown_map, put

CLIP = 2.5  # spreads
_ANCHOR_TIME = 180 * DAY
_PEER_MEMORY = 2_000
_FEWEST_PEERS = 5
_PEER_SPREAD_WEIGHT = 2.0
_TO_STANDARD_DEVIATION = 1.25  # from a mean absolute one
_EVERYONE: Record = np.uint64(1)
_DECLINED, _FRAUD = 1, 2
_EARLY = -2  # and below: the marks of an event that has not come yet

VALUE, USUAL, SPREAD = range(3)  # what an entry keeps, of the event and of the baseline before it
_WEIGHT, _SUM, _DEVIATION = range(3)
_QUICK, _ANCHOR = 0, 3
_SIZES = np.dtype([(name, "i8") for name in ("entries", "people", "marks", "keys")])
_PERSON = np.dtype([("clock", "i8"), ("turn", "i4"), ("count", "i4")], align=True)
_ENTRY = np.dtype(
    [("clock", "i8"), ("person", "i4"), ("turn", "i4"), ("count", "i4"), ("mark", "i4"), ("days", "f4")], align=True
)
_MARK = np.dtype([("at", "i4"), ("previous", "i4"), ("bits", "u1")], align=True)


class _Tables(NamedTuple):
    sizes: Array
    person_map: Array
    people: Array
    sums: Array  # [person, 6, measure]
    key_map: Array
    entries: Array
    kept: Array  # [entry, 3, measure]
    marks: Array


@kernel
def is_out(entries: Array, marks: Array, entry: int, now: int) -> bool:
    """Whether the entry was marked as declined or fraud when entry `now` came."""
    mark = entries[entry].mark
    while mark != NONE and marks[mark].at > now:
        mark = marks[mark].previous
    return mark != NONE and marks[mark].bits != 0


@kernel
def clipped(value: float, usual: float, spread: float) -> float:
    return value if np.isnan(usual) else min(max(value, usual - CLIP * spread), usual + CLIP * spread)


@kernel
def _person(tables: _Tables, key: int, keep: bool) -> int:
    """Person 0 has no past, and never gets one."""
    person = find(tables.person_map, key) if key != 0 else 0
    if person == NONE and keep:
        person = tables.sizes[0].people
        tables.sizes[0].people += 1
        put(tables.person_map, key, person)
    return max(person, 0)


@kernel
def _compare(own: Array, peers: Array, everyone: Array, floors: Array, kept: Array, drifts: Array) -> None:
    for at in range(len(floors)):
        group = peers if peers[_WEIGHT, at] >= _FEWEST_PEERS else everyone
        value, centre, width = kept[VALUE, at], np.nan, 1.0
        if group[_WEIGHT, at] > 1:
            centre, width = group[_SUM, at] / group[_WEIGHT, at], group[_DEVIATION, at] / group[_WEIGHT, at]
        for part in (_ANCHOR, _QUICK):
            weight = max(own[part + _WEIGHT, at], 0)
            trust = 0.0 if np.isnan(centre) else 1 / (1 + weight) ** 3
            usual = (own[part + _SUM, at] + (trust * centre if trust else 0)) / (weight + trust)
            spread = (max(own[part + _DEVIATION, at], 0) + _PEER_SPREAD_WEIGHT * width) / (weight + _PEER_SPREAD_WEIGHT)
            kept[USUAL, at] = usual if weight + trust > 1e-3 else np.nan
            kept[SPREAD, at] = np.hypot(_TO_STANDARD_DEVIATION * spread, floors[at])
            if part == _ANCHOR:
                drifts[0, at] = (value - kept[USUAL, at]) / kept[SPREAD, at]
        drifts[1, at] = (value - centre) / np.hypot(_TO_STANDARD_DEVIATION * width, floors[at])


@kernel
def _add(sums: Array, part: int, kept: Array, weight: float, fade: float) -> None:
    for at in range(kept.shape[1]):
        for row in range(part, part + 3):
            sums[row, at] *= fade
        if not np.isnan(kept[VALUE, at]):
            value = clipped(kept[VALUE, at], kept[USUAL, at], kept[SPREAD, at])
            sums[part + _WEIGHT, at] += weight
            sums[part + _SUM, at] += weight * value
            sums[part + _DEVIATION, at] += weight * (0 if np.isnan(kept[USUAL, at]) else abs(value - kept[USUAL, at]))


@kernel
def _add_to_group(sums: Array, values: Array, floors: Array) -> None:
    for at in range(len(values)):
        if not np.isnan(values[at]):
            weight, value, deviation = sums[_WEIGHT, at], values[at], 0.0
            if weight > 0:
                usual = sums[_SUM, at] / weight
                if weight >= _FEWEST_PEERS:
                    value = clipped(value, usual, 2 * (sums[_DEVIATION, at] / weight + floors[at]))
                deviation = abs(value - usual)
            for row, added in ((_WEIGHT, 1.0), (_SUM, float(value)), (_DEVIATION, float(deviation))):
                sums[row, at] = sums[row, at] * (1 - 1 / _PEER_MEMORY) + added


@kernel
def _mark(tables: _Tables, number: int, bits: int, fade: float) -> None:
    entry = tables.entries[number]
    before = 0 if entry.mark == NONE else tables.marks[entry.mark].bits
    if bits != before:
        mark = tables.marks[tables.sizes[0].marks]
        mark.at, mark.previous, mark.bits = tables.sizes[0].entries, entry.mark, bits
        entry.mark = tables.sizes[0].marks
        tables.sizes[0].marks += 1
    if entry.person != 0 and (bits == 0) != (before == 0):
        person, sums, sign = tables.people[entry.person], tables.sums[entry.person], 1 if bits == 0 else -1
        person.count += sign
        _add(sums, _QUICK, tables.kept[number], sign * fade ** (person.turn - entry.turn), 1.0)
        anchored = entry.days * np.exp((entry.clock - person.clock) / _ANCHOR_TIME)
        _add(sums, _ANCHOR, tables.kept[number], sign * anchored, 1.0)


@kernel
def _revise(tables: _Tables, row: Record, fade: float) -> None:
    number = find(tables.key_map, row.key)
    mark = NONE if number < 0 else tables.entries[number].mark
    bits = max(_EARLY - number, 0) if mark == NONE else tables.marks[mark].bits
    bits = bits | _DECLINED if row.kind == VOID else bits & _DECLINED if row.flag == GENUINE else bits | _FRAUD
    if number >= 0:
        _mark(tables, number, bits, fade)
    else:
        put(tables.key_map, row.key, _EARLY - bits)
        tables.sizes[0].keys += 1


@kernel
def _enter(tables: _Tables, row: Record, number: int, fade: float) -> None:
    entry, early = tables.entries[number], max(_EARLY - find(tables.key_map, row.key), 0)
    put(tables.key_map, row.key, number)
    tables.sizes[0].keys += 1
    if entry.person != 0:
        person, sums = tables.people[entry.person], tables.sums[entry.person]
        gap = max(row.time - person.clock, 0)
        person.clock, person.turn, person.count = max(row.time, person.clock), person.turn + 1, person.count + 1
        entry.clock, entry.turn, entry.days = person.clock, person.turn, max(min(gap / DAY, 1), 1 / person.turn)
        _add(sums, _QUICK, tables.kept[number], 1.0, fade)
        _add(sums, _ANCHOR, tables.kept[number], entry.days, np.exp(-gap / _ANCHOR_TIME))
    _mark(tables, number, early, fade)


@kernel
def _take(
    tables: _Tables,
    rows: Array,
    kinds: tuple[int, int],
    whose: Array,
    floors: Array,
    fade: float,
    keep: bool,
    out: Array,
) -> None:
    first, place = tables.sizes[0].entries, 0
    for at in range(len(rows)):
        row = rows[at]
        if row.kind == kinds[0]:
            number, enters = first + place, keep and row.key != 0
            entry, kept = tables.entries[number], tables.kept[number]
            entry.person, entry.mark = _person(tables, whose[place, 0], enters), NONE
            entry.count = tables.people[entry.person].count
            peers, everyone = _person(tables, whose[place, 1], enters), _person(tables, _EVERYONE, enters)
            _compare(tables.sums[entry.person], tables.sums[peers], tables.sums[everyone], floors, kept, out[place])
            tables.sizes[0].entries += keep
            place += 1
            if enters:
                _enter(tables, row, number, fade)
                if entry.person != 0 and entry.mark == NONE:
                    _add_to_group(tables.sums[peers], kept[VALUE], floors)
                    _add_to_group(tables.sums[everyone], kept[VALUE], floors)
        elif keep and (row.kind == kinds[1] or (row.kind == VOID and kinds[1] == PAYMENT_LABEL)):
            _revise(tables, row, fade)


class Comparison(NamedTuple):
    """For each event and measure, in spreads. The baselines are those from before the event."""

    own: Array
    anchor: Array
    peers: Array
    counts: Array  # of events in the person's baseline


class Baselines:
    """`floors` has each measure's smallest spread. The quick baseline fades over `memory` events."""

    def __init__(self, kind: int, label_kind: int, floors: Array, memory: float) -> None:
        self._kinds, self._floors, self._fade = (kind, label_kind), np.asarray(floors, np.float32), 1 - 1 / memory
        self.tables = _Tables(
            sizes=np.array([(0, 1, 0, 0)], _SIZES),
            person_map=np.zeros(0, SLOT),
            people=np.zeros(0, _PERSON),
            sums=np.zeros((0, 6, len(floors)), np.float32),
            key_map=np.zeros(0, SLOT),
            entries=np.zeros(0, _ENTRY),
            kept=np.zeros((0, 3, len(floors)), np.float32),
            marks=np.zeros(0, _MARK),
        )
        self._room = -1
        self._reserve(0)

    @property
    def count(self) -> int:
        return int(self.tables.sizes["entries"][0])

    def take(self, rows: Array, values: Array, whose: Array, *, keep: bool) -> tuple[Array, Array]:
        """Each event of its kind has a row of `values`, and of `whose`: the keys of its person and peer group.

        One whose own key is zero is only compared. Returns their numbers, and their deviations from anchor and peers.
        """
        self._reserve(len(rows))
        first, drifts = self.count, np.empty((len(values), 2, len(self._floors)), np.float32)
        self.tables.kept[first : first + len(values), VALUE] = values
        _take(self.tables, rows, self._kinds, whose, self._floors, self._fade, keep, drifts)
        self._room -= len(rows) * keep
        return np.arange(first, first + len(values)), drifts

    def compare(self, rows: Array, values: Array, whose: Array, *, keep: bool) -> Comparison:
        numbers, drifts = self.take(rows, values, whose, keep=keep)
        return Comparison(self.deviations(numbers), drifts[:, 0], drifts[:, 1], self.tables.entries["count"][numbers])

    def deviations(self, numbers: Array, of: Array | None = None) -> Array:
        """From the quick baseline, in spreads: of the events' own values, or of those of the events `of`."""
        kept = self.tables.kept[numbers]
        values = kept[..., VALUE, :] if of is None else self.tables.kept[of, VALUE]
        return (values - kept[..., USUAL, :]) / kept[..., SPREAD, :]

    def _reserve(self, count: int) -> None:
        if count <= self._room:
            return
        self._room = room = max(count, 256)
        tables, (entries, people, marks, keys) = self.tables, self.tables.sizes[0].tolist()
        people += 2 * room + 1
        self.tables = _Tables(
            sizes=tables.sizes,
            person_map=grown_map(tables.person_map, people),
            people=grown(tables.people, people),
            sums=grown(tables.sums, people),
            key_map=grown_map(tables.key_map, keys + room),
            entries=grown(tables.entries, entries + room),
            kept=grown(tables.kept, entries + room),
            marks=grown(tables.marks, marks + room),
        )
