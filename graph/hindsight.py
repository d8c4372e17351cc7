"""Each transfer, seen again among the suspicious ones before and after it. Rings may use hindsight; scores may not."""

from typing import NamedTuple

import numpy as np

from ..core.clock import DAY
from ..core.jit import kernel
from ..core.rows import ACCOUNT
from ..core.tables import NEVER, Array
from .index import LiveIndex

WINDOW = 5 * DAY
MOST_WALKED = 48
INNOCENT, _BEYOND_DOUBT = -2.5, -5.5  # log-odds
FLOW = np.dtype(
    [("payment", "i4"), ("time", "i8"), ("ends", "i4", 2), ("log_amount", "f4"), ("known", "f4"), ("history", "f4", 2)],
    align=True,
)

_PER_WAY = 7
_PER_END = 4 * _PER_WAY + 3
_OWN = 8
_PER_WAY_SLOW = 3


class Timeline(NamedTuple):
    """The sides of some flows (`2f` at the payer, `2f + 1` at the payee), ordered by account, then time."""

    sides: Array
    places: Array  # where each side is in `sides`
    accounts: Array
    times: Array


def flows_of(index: LiveIndex, payments: Array) -> Array:
    """Those of the payments that moved money from one account to another, in time order."""
    sides, table = index.graph.sides, index.graph.payments
    between_accounts = (sides["kind"][2 * payments] == ACCOUNT) & (sides["kind"][2 * payments + 1] == ACCOUNT)
    payments = payments[between_accounts & (table["void_at"][payments] == NEVER)]
    payments = payments[np.argsort(table["time"][payments], kind="stable")]
    flows = np.zeros(len(payments), FLOW)
    flows["payment"], flows["time"], flows["ends"] = payments, table["time"][payments], index.parties[payments]
    flows["log_amount"] = np.log1p(table["amount"][payments])
    flows["known"] = table["paid_before"][payments] + table["paid_back"][payments]
    flows["history"] = index.graph.payment_chains["depth"][2 * payments[:, None] + np.arange(2)]
    return flows


def timeline_of(flows: Array) -> Timeline:
    ends = flows["ends"].reshape(-1)
    sides = np.argsort(ends, kind="stable")
    places = np.empty_like(sides)
    places[sides] = np.arange(len(sides))
    return Timeline(sides, places, ends[sides], flows["time"][sides >> 1])


@kernel
def is_near(timeline: Timeline, place: int, other: int, window: int) -> bool:
    if not 0 <= other < len(timeline.sides) or timeline.accounts[other] != timeline.accounts[place]:
        return False
    return abs(timeline.times[other] - timeline.times[place]) <= window


@kernel
def _sum_nearby(timeline: Timeline, suspicion: Array, out: Array) -> None:
    """For each side, the suspicion on its account's other outgoing and incoming flows."""
    for place in range(len(timeline.sides)):
        for step in (-1, 1):
            for distance in range(1, MOST_WALKED):
                if not is_near(timeline, place, place + step * distance, WINDOW):
                    break
                other = timeline.sides[place + step * distance]
                out[timeline.sides[place], other & 1] += suspicion[other >> 1]


@kernel
def _describe_end(
    flows: Array, timeline: Timeline, suspicion: Array, nearby: Array, side: int, out: Array, slow: Array
) -> None:
    """`slow` gets the dealings with others, out and in, over as long as a ring that has slowed down takes."""
    flow, place = flows[side >> 1], timeline.places[side]
    far = flow.ends[1 - (side & 1)]
    for later in range(2):
        for distance in range(1, MOST_WALKED):
            there = place + (2 * later - 1) * distance
            if not is_near(timeline, place, there, 6 * WINDOW):
                break
            other_side = timeline.sides[there]
            other, weight = flows[other_side >> 1], suspicion[other_side >> 1]
            days = abs(other.time - flow.time) / DAY
            same_pair = other.ends[1 - (other_side & 1)] == far
            out[4 * _PER_WAY] += same_pair and later == 1
            if days <= 3 * WINDOW / DAY and not same_pair:
                cells = slow[(other_side & 1) * _PER_WAY_SLOW :]
                cells[0] += other.known == 0
                cells[1] = max(cells[1], weight)
                cells[2] += np.expm1(other.log_amount)
            if days > WINDOW / DAY:
                out[4 * _PER_WAY + 1] += weight
                out[4 * _PER_WAY + 2] += 1
            elif not same_pair:
                cells = out[(2 * later + (other_side & 1)) * _PER_WAY :]
                cells[0] += other.known == 0
                cells[1] += weight
                cells[2] = max(cells[2], weight)
                cells[3] += weight * np.exp(-days)
                cells[4] += weight * (nearby[other_side ^ 1, 0] + nearby[other_side ^ 1, 1])
                if abs(other.log_amount - flow.log_amount) < 0.15:
                    cells[5] = max(cells[5], weight)
                cells[6] += other.known > 0


@kernel
def _describe(flows: Array, timeline: Timeline, suspicion: Array, nearby: Array, chosen: Array, out: Array) -> None:
    for row in range(len(chosen)):
        for end in range(2):
            side, cells = 2 * chosen[row] + end, out[row, _OWN:]
            slow = cells[2 * (_PER_END + end * _PER_WAY_SLOW) :]
            _describe_end(flows, timeline, suspicion, nearby, side, cells[end * _PER_END :], slow)


def candidates(flows: Array, log_odds: Array) -> Array:
    """Flows worth a second look: the mildly suspicious, and whatever is next to a clearly suspicious one."""
    nearby = np.zeros((2 * len(flows), 2), np.float32)
    _sum_nearby(timeline_of(flows), (log_odds > INNOCENT).astype(np.float32), nearby)
    return np.flatnonzero((log_odds > _BEYOND_DOUBT) | nearby.reshape(-1, 4).any(axis=1))


def describe_flows(flows: Array, log_odds: Array, suspicion: Array, chosen: Array) -> Array:
    """`log_odds` are from the time of each payment, and `suspicion` is the latest estimate, from 0 to 1."""
    timeline, nearby = timeline_of(flows), np.zeros((2 * len(flows), 2), np.float32)
    suspicion = suspicion.astype(np.float32)
    _sum_nearby(timeline, suspicion, nearby)
    # Stored trees name columns by their place, so new ones go last.
    out = np.zeros((len(chosen), _OWN + 2 * _PER_END + 4 * _PER_WAY_SLOW), np.float32)
    own, at_ends = flows[chosen], nearby.reshape(-1, 2, 2)[chosen].sum(axis=2)
    columns = log_odds[chosen], own["log_amount"], own["known"], own["history"], np.sort(at_ends), suspicion[chosen]
    out[:, :_OWN] = np.column_stack(columns)
    _describe(flows, timeline, suspicion, nearby, chosen, out)
    return out
