"""Self-supervision: laundering shapes planted in a bank's own history, for the network to tell from the rest.

The shapes are the usual typologies. Their accounts, hours and amounts are drawn from the history itself.
"""

from collections.abc import Callable

import numpy as np

from ..core.clock import DAY
from ..core.rows import ACCOUNT, PAYMENT
from ..core.tables import Array

PLANTED_SHARE = 0.05
_MOST_PLANTED = 6_000
_FEWEST_TRANSFERS = 1_000
_NEW_ACCOUNT_SHARE = 0.2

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
    """Payment rows, in no order, whose `seq` is minus their ring's number. None if there are too few transfers."""
    transfers = rows[(rows["kind"] == PAYMENT) & (rows["payee_kind"] == ACCOUNT) & (rows["payer"] != 0)]
    if len(transfers) < _FEWEST_TRANSFERS:
        return rows[:0]
    times, amounts = np.sort(transfers["time"]), np.sort(transfers["amount"])
    ends = np.column_stack([transfers["payer"], transfers["payee"]]).reshape(-1)
    first_ends = np.sort(np.unique(ends, return_index=True)[1])
    rings, planted = [], 0
    while planted < min(PLANTED_SHARE * len(transfers), _MOST_PLANTED):
        hops = np.array(_SHAPES[random.integers(len(_SHAPES))](int(random.integers(3, 13))))
        start = int(random.integers(len(times)))
        stop = np.searchsorted(times, times[start] + random.uniform(0.5, 7) * DAY)
        ring = transfers[random.integers(len(transfers), size=len(hops))]
        ring["time"] = times[np.sort(random.integers(start, stop, len(hops)))] + 1 + np.arange(len(hops))
        # Any account seen so far may be recruited, however quiet it has been.
        known = ends[first_ends[: np.searchsorted(first_ends, 2 * start + 2)]]
        members = random.choice(known, hops.max() + 1)
        opened = random.random(len(members)) < _NEW_ACCOUNT_SHARE
        members[opened] = _new_keys(random, opened.sum())
        ring["payer"], ring["payee"], ring["key"] = (
            members[hops[:, 0]],
            members[hops[:, 1]],
            _new_keys(random, len(hops)),
        )
        # Laundered sums are on the large side, and a ring either passes one sum along or mixes them.
        ranks = random.beta(2, 1, len(hops))
        passed_on = amounts[int(ranks[0] * len(amounts))] * random.uniform(0.85, 1, len(hops))
        ring["amount"] = passed_on if random.random() < 0.5 else amounts[(ranks * len(amounts)).astype(int)]
        ring["card"] = ring["device"] = ring["ip"] = 0
        ring["seq"] = -len(rings) - 1
        rings.append(ring)
        planted += len(ring)
    return np.concatenate(rings)


def _new_keys(random: np.random.Generator, count: int) -> Array:
    return random.integers(1, 2**63, count, dtype=np.uint64)
