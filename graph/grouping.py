"""Sorts suspicious flows into rings. One account may serve two rings at once, so touching is not enough."""

import heapq
from collections import defaultdict

import numpy as np

from ..core.clock import DAY
from ..core.jit import kernel
from ..core.tables import Array
from .hindsight import MOST_WALKED, Timeline, is_near, timeline_of

LONGEST_GAP = 8 * DAY
_USUAL_GAP_DAYS = 4
_MOST_PARTNERS = 24
_SIDE_WIDTH = 13


@kernel
def _describe_sides(timeline: Timeline, suspicion: Array, out: Array) -> None:
    """What else each side's account did: by earlier or later and out or in, how much, how near and how far."""
    for place in range(len(timeline.sides)):
        cells = out[timeline.sides[place]]
        for later in range(2):
            for distance in range(1, MOST_WALKED):
                there = place + (2 * later - 1) * distance
                if not is_near(timeline, place, there, 10 * LONGEST_GAP):
                    break
                days, other = abs(timeline.times[there] - timeline.times[place]) / DAY, timeline.sides[there]
                at = 3 * (2 * later + (other & 1))
                if days > LONGEST_GAP / DAY:
                    cells[12] += 1
                    continue
                cells[at] += suspicion[other >> 1] * (days <= _USUAL_GAP_DAYS)
                cells[at + 1] = max(cells[at + 1], 1 / (1 + days))
                cells[at + 2] = days


def touching_pairs(flows: Array) -> Array:
    """Pairs of sides, the earlier first, that meet at one account."""
    timeline, pairs = timeline_of(flows), [np.zeros((0, 2), np.intp)]
    for distance in range(1, min(_MOST_PARTNERS + 1, len(timeline.sides))):
        same = timeline.accounts[distance:] == timeline.accounts[:-distance]
        first = np.flatnonzero(same & (timeline.times[distance:] - timeline.times[:-distance] <= LONGEST_GAP))
        pairs.append(np.column_stack([timeline.sides[first], timeline.sides[first + distance]]))
    return np.concatenate(pairs)


def _common_contacts(flows: Array, pairs: Array) -> Array:
    """How many accounts the two far ends both deal with. Besides the one where the flows meet, they close a loop."""
    contacts: dict[int, set[int]] = defaultdict(set)
    ends = flows["ends"].reshape(-1)
    for side, other in np.concatenate([pairs, pairs[:, ::-1]]).tolist():
        contacts[side].add(ends[other ^ 1])
    return np.array([len(contacts[first ^ 1] & contacts[second ^ 1]) for first, second in pairs.tolist()])


def describe_pairs(flows: Array, suspicion: Array, pairs: Array) -> Array:
    sides = np.zeros((2 * len(flows), _SIDE_WIDTH), np.float32)
    _describe_sides(timeline_of(flows), suspicion.astype(np.float32), sides)
    first, second = flows[pairs[:, 0] >> 1], flows[pairs[:, 1] >> 1]
    ways, change = pairs & 1, second["log_amount"] - first["log_amount"]
    degrees = sides[:, 0:12:3].reshape(-1, 2, 2).sum(axis=1)
    near, far = degrees[pairs], degrees[pairs ^ 1]
    columns = (
        (second["time"] - first["time"]) / DAY,
        ways,
        ways[:, 0] == ways[:, 1],
        ways[:, 0] > ways[:, 1],
        change,
        abs(change),
        suspicion[pairs >> 1],
        _common_contacts(flows, pairs),
        far.reshape(-1, 4),
        np.sort(far.sum(axis=2)),
        abs(far[:, 0] - far[:, 1]),
        near.sum(axis=2).max(axis=1) - far.sum(axis=2).max(axis=1),
        sides[pairs].reshape(-1, 2 * _SIDE_WIDTH),
        sides[pairs ^ 1].reshape(-1, 2 * _SIDE_WIDTH),
    )
    return np.column_stack(columns).astype(np.float32)


def affinity_by_time(pair_descriptions: Array) -> Array:
    """Where no confirmed rings have taught better: flows at one account belong together until there is a pause."""
    return np.where(pair_descriptions[:, 0] <= _USUAL_GAP_DAYS, 1.0, -0.01)


def agglomerate(count: int, pairs: Array, affinities: Array) -> list[list[int]]:
    """Average linkage: the two groups whose pairs agree best merge, until no two agree."""
    groups = {flow: [flow] for flow in range(count)}
    ties: dict[int, dict[int, tuple[float, int]]] = defaultdict(dict)  # sum and count
    queue: list[tuple[float, int, int]] = []

    def tie(first: int, second: int, total: float, number: int) -> None:
        old_total, old_number = ties[first].get(second, (0.0, 0))
        ties[first][second] = ties[second][first] = total, number = old_total + total, old_number + number
        heapq.heappush(queue, (-total / number, first, second))

    for (first, second), affinity in zip(pairs.tolist(), affinities.tolist(), strict=True):
        tie(first, second, affinity, 1)
    while queue and queue[0][0] < 0:
        priority, kept, gone = heapq.heappop(queue)
        total, number = ties[kept].get(gone, (0.0, 1))
        if gone not in groups or kept not in groups or priority != -total / number:
            continue
        if len(ties[kept]) < len(ties[gone]):
            kept, gone = gone, kept
        groups[kept] += groups.pop(gone)
        for other, (total, number) in ties.pop(gone).items():
            del ties[other][gone]
            if other != kept:
                tie(kept, other, total, number)
    return [sorted(group) for group in groups.values()]
