"""Self-supervision: laundering shapes planted in a bank's own history, for the network to tell from the rest.

The shapes are the usual typologies. Their accounts, hours and amounts are drawn from the history itself.
"""

from collections.abc import Callable

import numpy as np

from ..core.clock import DAY
from ..core.rows import ACCOUNT, PAYMENT
from ..core.tables import Array

PLANTED_SHARE = 0.12
_MOST_PLANTED = 10_000
_FEWEST_TRANSFERS = 1_000
_NEW_ACCOUNT_SHARE = 0.15
_DORMANT_SHARE = 0.15
_PASSED_ON_SHARE = 0.3
_RECRUITED_WITHIN = 21 * DAY
_MOST_LOOKED_AT = 20_000
_CREDENTIALS = ("card", "device", "ip")

Hops = list[tuple[int, int]]  # in the order in which the money moves


def _fan_out(size: int) -> Hops:
    return [(0, 1 + at) for at in range(size)]


def _fan_in(size: int) -> Hops:
    return [(1 + at, 0) for at in range(size)]


def _chain(size: int) -> Hops:
    return [(at, at + 1) for at in range(size)]


def _cycle(size: int) -> Hops:
    return [*_chain(size - 1), (size - 1, 0)]


def _scatter_gather(size: int) -> Hops:
    return [hop for at in range(size) for hop in ((0, 2 + at), (2 + at, 1))]


def _gather_scatter(size: int) -> Hops:
    return [*_fan_in(size), *((0, 1 + size + at) for at in range(size))]


_SHAPES: tuple[Callable[[int], Hops], ...] = (_fan_out, _fan_in, _chain, _cycle, _scatter_gather, _gather_scatter)


def plant_rings(rows: Array, random: np.random.Generator) -> Array:
    """Payment rows, in no order, whose `seq` is minus their ring's number. Empty if there are too few transfers."""
    transfers = rows[(rows["kind"] == PAYMENT) & (rows["payee_kind"] == ACCOUNT) & (rows["payer"] != 0)]
    transfers = transfers[transfers["amount"] > 0]
    if len(transfers) < _FEWEST_TRANSFERS:
        return rows[:0]
    transfers = transfers[np.argsort(transfers["time"], kind="stable")]
    times, amounts = transfers["time"].copy(), np.sort(transfers["amount"])
    ends = np.column_stack([transfers["payer"], transfers["payee"]])
    # Laundered sums are on the large side. They are real amounts, or their cents would give them away.
    odds = np.cumsum(np.sqrt(np.minimum(amounts, np.quantile(amounts, 0.99))))
    rings, planted = [], 0
    while planted < min(PLANTED_SHARE * len(transfers), _MOST_PLANTED):
        hops = np.array(_SHAPES[random.integers(len(_SHAPES))](int(random.integers(3, 15))))
        ring, start = transfers[random.integers(len(transfers), size=len(hops))], random.choice(times)
        days = (start + random.uniform(0, random.uniform(1, 7) * DAY, len(hops))).astype(np.int64) // DAY
        ring["time"] = np.sort(np.minimum(days * DAY + ring["time"] % DAY, times[-1]))
        ring["amount"] = amounts[np.searchsorted(odds, random.uniform(0, odds[-1], len(hops)))]
        if random.random() < _PASSED_ON_SHARE:
            ring["amount"] = amounts[np.searchsorted(amounts, ring["amount"][0] * random.uniform(0.85, 1, len(hops)))]
        first, last = np.searchsorted(times, [start - _RECRUITED_WITHIN, start + _RECRUITED_WITHIN])
        members = _recruit(ends[first:last], ends[:last], hops.max() + 1, random)
        ring["payer"], ring["payee"] = members[hops.T]
        ring["key"], ring["seq"] = new_keys(random, len(hops)), -len(rings) - 1
        rings.append(ring)
        planted += len(ring)
    return _with_payers_habits(np.concatenate(rings), transfers)


def _recruit(active: Array, known: Array, count: int, random: np.random.Generator) -> Array:
    """Accounts are drawn alike however busy they are."""
    pools = (np.unique(pool[:: len(pool) // _MOST_LOOKED_AT + 1]) for pool in (active, known))
    lately, ever = (random.choice(pool, count) for pool in pools)
    members = np.where(random.random(count) < _DORMANT_SHARE, ever, lately)
    return np.where(random.random(count) < _NEW_ACCOUNT_SHARE, new_keys(random, count), members)


def _with_payers_habits(planted: Array, transfers: Array) -> Array:
    """A payer keeps their own device, channel and so on, so that only the flow of money sets a ring apart."""
    payers, firsts = np.unique(transfers["payer"], return_index=True)
    places = np.searchsorted(payers, planted["payer"]).clip(max=len(payers) - 1)
    known = payers[places] == planted["payer"]
    for field in _CREDENTIALS:
        planted[field] = np.where(planted[field] == 0, 0, planted["payer"] ^ np.uint64(_CREDENTIALS.index(field) + 1))
    for field in (*_CREDENTIALS, "type", "channel", "country", "latitude", "longitude"):
        planted[field][known] = transfers[field][firsts[places[known]]]
    return planted


def new_keys(random: np.random.Generator, count: int) -> Array:
    return random.integers(1, 2**63, count, dtype=np.uint64)
