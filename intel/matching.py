"""Live indicators, and the strongest one that each payment or log-in matches. Age goes by the event's time."""

from typing import NamedTuple

import numpy as np

from ..behavior.logins import Logins
from ..core.clock import DAY
from ..core.jit import kernel
from ..core.rows import DEVICE, EMAIL, INDICATOR, IP, LINK, LIST_EDIT, PAYMENT, PHONE, SESSION
from ..core.scorer import THREAT_EDGE, Grounds, Group, Ledger, Signal
from ..core.tables import NONE, SLOT, Array, Record, find, grown, grown_map, put
from ..graph.index import LiveIndex
from ..graph.layout import Graph, last_link
from .fading import FAINTEST, HALF_LIFE, IP_HALF_LIFE

_MOST_WALKED = 32
_NARROW_BITS = 8  # a range wider than /24, or /40 in IPv6, weighs less
_HOUSEHOLD = 4  # accounts
_ESTABLISHED = 7 * DAY
_NO_MATCH = (0.0, 0, 0)
_NO_ADDRESS: Record = np.uint64(0)

_SIZES = np.dtype([(name, "i8") for name in ("entries", "lengths", "contacts")])
_ENTRY = np.dtype(
    [
        *((name, "i8") for name in ("seq", "seen", "valid_from", "valid_until")),
        *(("weight", "f4"), ("previous", "i4"), ("sibling", "i4"), ("ended", "?")),
    ],
    align=True,
)
_CONTACT = np.dtype([("key", "u8"), ("seq", "i8")])
THING = np.dtype([("key", "u8"), ("address", "u8"), ("kind", "u1")], align=True)

Match = tuple[float, int, int]  # weight, the indicator's seq, and the kind of an edge that leads to it


class _Tables(NamedTuple):
    sizes: Array
    value_map: Array
    id_map: Array
    entries: Array
    lengths: Array  # the sizes of range in use, in free bits
    contact_map: Array
    contacts: Array


@kernel
def _range_key(address: int, free: int) -> int:
    return (np.uint64(address) >> np.uint64(free)) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(free + 1)  # pyright: ignore


@kernel
def _add(tables: _Tables, row: Record) -> None:
    """Of the versions of one indicator, the last modified stands. The allow list is an indicator of negative weight."""
    sizes, key = tables.sizes[0], row.payer
    if row.type:
        key, known = _range_key(row.address, row.type - 1), False
        for at in range(sizes.lengths):
            known |= tables.lengths[at] == row.type - 1
        tables.lengths[sizes.lengths], sizes.lengths = row.type - 1, sizes.lengths + (not known)
    entry, sibling = tables.entries[sizes.entries], find(tables.id_map, row.key)
    entry.seq, entry.weight, entry.ended = row.seq, row.amount, row.amount == 0
    entry.seen, entry.valid_from, entry.valid_until = np.int64(row.card), np.int64(row.device), np.int64(row.ip)
    if sibling != NONE and entry.seen < tables.entries[sibling].seen:
        return
    entry.sibling = sibling
    if sibling != NONE and (entry.seen > tables.entries[sibling].seen or entry.ended or row.kind == LIST_EDIT):
        while sibling != NONE:
            tables.entries[sibling].ended, sibling = True, tables.entries[sibling].sibling
        entry.sibling = NONE
    put(tables.id_map, row.key, sizes.entries)
    entry.previous = find(tables.value_map, key)
    put(tables.value_map, key, sizes.entries)
    sizes.entries += 1
    for _ in range(_MOST_WALKED):  # so that a list which is loaded daily does not bury the others
        if entry.previous != NONE:
            earlier = tables.entries[entry.previous]
            if earlier.ended:
                entry.previous = earlier.previous
            else:
                entry = earlier


@kernel
def _strongest(tables: _Tables, key: int, time: int, half_life: int) -> tuple[float, int]:
    at, weight, seq = find(tables.value_map, key) if key != 0 else NONE, 0.0, 0
    for _ in range(_MOST_WALKED):
        if at == NONE:
            break
        entry, at = tables.entries[at], tables.entries[at].previous
        if not entry.ended and entry.valid_from <= time < entry.valid_until:
            if entry.weight < 0:
                return -1.0, 0
            decayed = entry.weight * 0.5 ** (max(time - entry.seen, 0) / half_life)
            if decayed > weight:
                weight, seq = decayed, entry.seq
    return weight, seq


@kernel
def _established_holders(graph: Graph, key: int, now: Record) -> int:
    """A carrier's address has had its many accounts for long. An attacker's has just come by them."""
    node = find(graph.node_map, key)
    side = NONE if node == NONE else last_link(graph, node, now)
    while side != NONE and now.time - graph.links[side >> 1].time < _ESTABLISHED:
        jump = graph.link_chains[side].jump
        side = (
            jump
            if jump != NONE and now.time - graph.links[jump >> 1].time < _ESTABLISHED
            else graph.link_chains[side].previous
        )
    return 0 if side == NONE else graph.link_chains[side].depth


@kernel
def _match(tables: _Tables, graph: Graph, key: int, address: int, kind: int, now: Record) -> Match:
    weight, seq = _strongest(tables, key, now.time, IP_HALF_LIFE if kind == IP else HALF_LIFE)
    for at in range(tables.sizes[0].lengths if address != 0 and weight >= 0 else 0):
        free = tables.lengths[at]
        of_range, range_seq = _strongest(tables, _range_key(address, free), now.time, IP_HALF_LIFE)
        of_range *= min(_NARROW_BITS / max(free if address >> np.uint64(32) == 0 else free - 16, 1), 1.0)
        if of_range > weight:
            weight, seq = of_range, range_seq
    if weight >= FAINTEST and kind == IP:
        weight *= _HOUSEHOLD / max(_established_holders(graph, key, now), _HOUSEHOLD)
    return (weight, seq, kind) if weight >= FAINTEST else _NO_MATCH


@kernel
def _offer(match: Match, through: int, out: Record, note: Record) -> None:
    if match[0] > 0 and not out.threat_match >= match[0]:
        out.threat_match, note.indicator, note.kind, note.through = match[0], match[1], match[2], through


@kernel
def _match_event(tables: _Tables, graph: Graph, row: Record, now: Record, out: Record, note: Record) -> None:
    _offer(_match(tables, graph, row.ip, row.address, IP, now), 0, out, note)
    for key in (row.device, row.card, row.payer, row.payee):
        _offer(_match(tables, graph, key, _NO_ADDRESS, DEVICE, now), 0, out, note)
    for account in (row.payer, row.payee):
        for kind in (PHONE, EMAIL):
            at = find(tables.contact_map, account ^ np.uint64(kind))
            if at != NONE:
                _offer(
                    _match(tables, graph, tables.contacts[at].key, _NO_ADDRESS, kind, now),
                    tables.contacts[at].seq,
                    out,
                    note,
                )


@kernel
def _note_contact(tables: _Tables, row: Record) -> None:
    at = find(tables.contact_map, row.payer ^ np.uint64(row.payee_kind))
    if at == NONE:
        at, tables.sizes[0].contacts = tables.sizes[0].contacts, tables.sizes[0].contacts + 1
        put(tables.contact_map, row.payer ^ np.uint64(row.payee_kind), at)
    tables.contacts[at].key, tables.contacts[at].seq = row.payee, row.seq


@kernel
def _take(
    tables: _Tables,
    graph: Graph,
    events: tuple[Array, Array, Array, Array],
    keep: bool,
    outs: tuple[Array, Array, Array, Array],
) -> None:
    (rows, moments, opens, logins), payment, session = events, 0, 0
    for at in range(len(rows)):
        row, now = rows[at], moments[at]
        if row.kind == PAYMENT:
            out, note = outs[0][payment], outs[1][payment]
            _match_event(tables, graph, row, now, out, note)
            if opens[payment].login != NONE:
                login = logins[opens[payment].login]
                _offer(_match(tables, graph, login.ip, login.address, IP, now), login.seq, out, note)
                _offer(_match(tables, graph, login.device, _NO_ADDRESS, DEVICE, now), login.seq, out, note)
            payment += 1
        elif row.kind == SESSION:
            _match_event(tables, graph, row, now, outs[2][session], outs[3][session])
            session += 1
        elif keep and (row.kind == INDICATOR or row.kind == LIST_EDIT):
            _add(tables, row)
        elif keep and row.kind == LINK and (row.payee_kind == PHONE or row.payee_kind == EMAIL):
            _note_contact(tables, row)


@kernel
def _match_all(tables: _Tables, graph: Graph, things: Array, moments: Array, weights: Array, seqs: Array) -> None:
    for at in range(len(things)):
        weights[at], seqs[at], _ = _match(
            tables, graph, things[at].key, things[at].address, things[at].kind, moments[0]
        )


class Matches(Ledger):
    part = "threat"
    group: Group = "threat"
    signals = (Signal("threat_match", "threat intelligence matches, with a weight of {}", "share"),)
    learned = False

    def __init__(self) -> None:
        super().__init__(indicator="i8", through="i8", kind="u1")

    def grounds(self, number: int) -> dict[str, Grounds]:
        indicator, through, kind = self.notes[number].tolist()
        edges = [(indicator, THREAT_EDGE), *([(through, kind)] if through else [])]
        return {"threat_match": Grounds(edges=edges)} if indicator else {}


class Threats(Matches):
    """Scores payments, and fills `of_logins`. It takes each event after the index and the log-ins."""

    def __init__(self, index: LiveIndex, logins: Logins) -> None:
        super().__init__()
        self._index, self._logins, self.of_logins = index, logins, Matches()
        self._tables = _Tables(
            *(np.zeros(1, _SIZES), np.zeros(0, SLOT), np.zeros(0, SLOT), np.zeros(0, _ENTRY)),
            *(np.zeros(66, np.int64), np.zeros(0, SLOT), np.zeros(0, _CONTACT)),
        )
        self._reserve(1, 1)

    @property
    def revision(self) -> int:
        return int(self._tables.sizes["entries"][0])

    def take(self, rows: Array, *, keep: bool) -> None:
        kinds = np.bincount(rows["kind"], minlength=LIST_EDIT + 1).tolist()
        if kinds[INDICATOR] or kinds[LIST_EDIT] or kinds[LINK]:
            self._reserve(kinds[INDICATOR] + kinds[LIST_EDIT], kinds[LINK])
        outs = *self.next_places(kinds[PAYMENT], keep=keep), *self.of_logins.next_places(kinds[SESSION], keep=keep)
        events = rows, self._index.moments, self._logins.latest_opens, self._logins.tables.logins
        _take(self._tables, self._index.graph, events, keep, outs)

    def match_now(self, things: Array, time: int) -> tuple[Array, Array]:
        """Each thing's weight, and the seq of the indicator that gives it."""
        weights, seqs = np.zeros(len(things)), np.zeros(len(things), np.int64)
        _match_all(self._tables, self._index.graph, things, self._index.present(time), weights, seqs)
        return weights, seqs

    def _reserve(self, entries: int, contacts: int) -> None:
        tables = self._tables
        entries, contacts = entries + self.revision, contacts + int(tables.sizes["contacts"][0])
        self._tables = _Tables(
            *(tables.sizes, grown_map(tables.value_map, entries), grown_map(tables.id_map, entries)),
            *(grown(tables.entries, entries), tables.lengths, grown_map(tables.contact_map, contacts)),
            grown(tables.contacts, contacts),
        )
