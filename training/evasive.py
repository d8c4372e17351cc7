"""Evasive copies of a bank's own rings: split, slowed, led up to, hidden among ordinary payments, on fresh devices."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ..core import rows as events
from ..core.clock import DAY, HOUR
from ..core.rows import ACCOUNT, GENUINE, PAYMENT, PAYMENT_LABEL, events_at, heads
from ..core.tables import Array
from ..gnn.motifs import new_keys
from .examples import latest_labels

MOST_PIECES, MOST_SLOWER, MOST_COVER, MOST_DRIFT = 3, 3.0, 3, 2
_RING_PAUSE = 4 * DAY
_LEAD_DAYS = 1, 10
_ID_FIELDS = ("key", "payer", "payee", "card", "device", "ip")
_TWINNED = (
    *(PAYMENT, PAYMENT_LABEL, events.VOID, events.LINK, events.PROFILE, events.ACCOUNT_LABEL),
    *(events.SESSION, events.SESSION_LABEL),
)


class Evaded(NamedTuple):
    payments: Array  # rows, in no order. The pieces of the frauds come first
    pieces_of: Array  # for each piece, its place among the frauds
    models: Array  # for each of the others, the place of the ordinary payment that it was modelled on


def _by_ring(extreme: np.ufunc, times: Array, rings: Array) -> Array:
    found = np.zeros(rings.max() + 1, np.int64)
    found[rings] = times
    extreme.at(found, rings, times)
    return found[rings]


def _evade(frauds: Array, rings: Array, ordinary: Array, random: np.random.Generator) -> Evaded:
    """Each ring draws its own strength of each tactic, which may be none."""

    def drawn(least: int, most: int) -> Array:
        return random.integers(least, most + 1, rings.max() + 1)[rings]

    def repeated(counts: Array) -> Array:
        return np.repeat(np.arange(len(frauds)), counts)

    frauds, first = frauds.copy(), _by_ring(np.minimum, frauds["time"], rings)
    slower = random.uniform(1, MOST_SLOWER, rings.max() + 1)[rings]
    frauds["time"] = first + ((frauds["time"] - first) * slower).astype(np.int64)
    by_mule = np.isin(frauds["payer"], frauds["payee"])
    fresh = by_mule & (drawn(0, 1) == 1) & (frauds["device"] != 0)
    frauds["device"][fresh] = ~frauds["payer"][fresh]

    pieces = frauds[pieces_of := repeated(counts := drawn(1, MOST_PIECES))]
    shares, further = random.uniform(0.5, 1.5, len(pieces)), np.diff(pieces_of, prepend=-1) == 0
    pieces["amount"] = (pieces["amount"] * shares / np.bincount(pieces_of, shares)[pieces_of]).round(2)
    pieces["time"] -= (further * random.exponential(HOUR * slower[pieces_of])).astype(np.int64)

    led, covered = repeated(drawn(0, MOST_DRIFT)), repeated(drawn(0, MOST_COVER) * by_mule)
    models = random.integers(len(ordinary), size=len(led) + len(covered))
    lead, cover = frauds[led], ordinary[models[len(led) :]]
    lead["time"] = first[led] - (random.uniform(*_LEAD_DAYS, len(led)) * DAY).astype(np.int64)
    lead["amount"] = np.fmin(ordinary["amount"][models[: len(led)]], lead["amount"] / counts[led]).round(2)
    cover["time"] = (frauds["time"][covered] // DAY + random.integers(-2, 2, len(covered))) * DAY + cover["time"] % DAY
    cover["payer"] = frauds["payer"][covered]
    for field in ("card", "device", "ip"):
        cover[field] = np.where(cover[field] == 0, 0, frauds[field][covered])

    payments = np.concatenate([pieces, lead, cover])
    payments["key"] = new_keys(random, len(payments))
    return Evaded(payments, pieces_of, models)


def _during(rows: Array, history: Array) -> Array:
    times = history["time"][history["kind"] == PAYMENT]
    return (rows["time"] >= times.min()) & (rows["time"] <= times.max())


def with_some_evading(planted: Array, history: Array, random: np.random.Generator) -> Array:
    """Every other planted ring evades. What it adds to look innocent has `seq` zero, and so counts as genuine."""
    chosen = planted["seq"] % 2 == 1
    evaded = _evade(planted[chosen], -planted["seq"][chosen], history[history["kind"] == PAYMENT], random)
    evaded.payments["seq"][len(evaded.pieces_of) :] = 0
    return np.concatenate([planted[~chosen], evaded.payments[_during(evaded.payments, history)]])


def _rings_of(frauds: Array) -> Array:
    """Frauds belong together where they meet at an account with no long pause."""
    accounts, times = np.append(frauds["payer"], frauds["payee"]), np.tile(frauds["time"], 2)
    order = np.lexsort((times, accounts))
    joined = (accounts[order][1:] == accounts[order][:-1]) & (np.diff(times[order]) < _RING_PAUSE)
    pairs = order[:-1][joined] % len(frauds), order[1:][joined] % len(frauds)
    return connected_components(coo_array((np.ones(joined.sum()), pairs), (len(frauds),) * 2), directed=False)[1]


def _renamed(rows: Array, salt: np.uint64) -> Array:
    twin = events_at(rows, np.isin(rows["kind"][heads(rows)], _TWINNED))
    for field in _ID_FIELDS:
        twin[field][(twin["kind"] != events.DETAIL) & (twin[field] != 0)] ^= salt
    return twin


def _with_details(payments: Array, rows: Array, places: Array) -> Array:
    """Each payment, followed by the further columns of the event at its place."""
    starts = np.append(heads(rows), len(rows))
    lengths = starts[np.searchsorted(starts, places) + 1] - places
    firsts = np.cumsum(lengths) - lengths
    out = rows[np.repeat(places - firsts, lengths) + np.arange(lengths.sum())]
    out[firsts], out["time"] = payments, np.repeat(payments["time"], lengths)
    return out


def _arrivals(rows: Array) -> Array:
    """Times that keep the rows in their order."""
    return np.maximum.accumulate(np.where(rows["kind"] == PAYMENT, rows["time"], np.iinfo(np.int64).min))


def evading(rows: Array, random: np.random.Generator) -> Array | None:
    """The history as it would be if every known ring had evaded, unless there is none. What is added has new keys."""
    labels, is_payment = latest_labels(rows, PAYMENT_LABEL, "key"), rows["kind"] == PAYMENT
    labels = labels[labels["flag"] != GENUINE]
    known = is_payment & np.isin(rows["key"], labels["key"])
    places = np.flatnonzero(known & (rows["payee_kind"] == ACCOUNT) & (rows["payer"] != 0))
    if not len(places):
        return None
    frauds, ordinary = rows[places], np.flatnonzero(is_payment & ~known)
    payments, pieces_of, models = _evade(frauds, rings := _rings_of(frauds), rows[ordinary], random)

    pieces, reports = payments[: len(pieces_of)], labels[np.searchsorted(labels["key"], frauds["key"][pieces_of])]
    ended = _by_ring(np.maximum, frauds["time"], rings)[pieces_of]
    reports["time"] += _by_ring(np.maximum, pieces["time"], rings[pieces_of]) - ended
    reports["key"], reports["time"] = pieces["key"], reports["time"].clip(max=labels["time"].max())
    inside, sources = _during(payments, rows), np.append(places[pieces_of], ordinary[models])
    added = np.concatenate([_with_details(payments[inside], rows, sources[inside]), reports[inside[: len(pieces)]]])
    kept = events_at(rows, ~np.isin(rows["key"][heads(rows)], frauds["key"]))
    return np.concatenate([kept, added])[np.argsort(np.append(_arrivals(kept), added["time"]), kind="stable")]


def with_evasive_twin(rows: Array, random: np.random.Generator) -> tuple[Array, Array]:
    """The history, beside a twin of it under other ids in which every known ring evades; and which payments are real.

    In a twin, a ring keeps its own accounts with all their past, and adds nothing to a real account's graph.
    """
    twin = rows[:0] if (evaded := evading(rows, random)) is None else _renamed(evaded, new_keys(random, 1)[0])
    order = np.argsort(np.append(_arrivals(rows), _arrivals(twin)), kind="stable")
    doubled = np.concatenate([rows, twin])[order]
    return doubled, (order < len(rows))[doubled["kind"] == PAYMENT]
