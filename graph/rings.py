"""Ring finding: a pure function of scored payments, so that the service and backtests find the same rings."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from ..core.clock import DAY
from ..core.tables import NONE, Array
from . import grouping, hindsight
from .index import LiveIndex
from .sharing import rarity

FEWEST_FLOWS = 3
FEWEST_ACCOUNTS = 3
SUSPICIOUS = 0.4
_CERTAIN = 8.0  # log-odds
_BUSY_FLOWS = 50
_MOST_CREDENTIALS = 24
# A steady hub has so many flows one way, besides those within a burst's length.
_HUB_FLOWS, _BURST = 200, 4 * DAY
_TELLING_SHARES = {_HUB_FLOWS: 0.2, 20: 0.5}  # of so many consecutive flows

Judge = Callable[[Array], Array]  # descriptions in, log-odds out


class RingModel(NamedTuple):
    rounds: Sequence[Judge] = ()
    affinity: Judge = grouping.affinity_by_time
    # Where scores are not probabilities, the log-odds at which a payment counts as even odds.
    even_odds: float = 0.0


class FoundRing(NamedTuple):
    payments: Array  # in time order
    suspicion: Array


def reconsider(flows: Array, log_odds: Array, rounds: Sequence[Judge]) -> Array:
    """Each round judges every flow by the last round's view of its neighbours."""
    suspicion, chosen = expit(log_odds), hindsight.candidates(flows, log_odds)
    for judge in rounds:
        suspicion[chosen] = expit(judge(hindsight.describe_flows(flows, log_odds, suspicion, chosen)))
    return suspicion


def find_rings(index: LiveIndex, flows: Array, log_odds: Array, labels: Array, model: RingModel) -> list[FoundRing]:
    """`labels` are 1 for confirmed fraud, 0 for cleared, and NaN for the rest."""
    labelled = ~np.isnan(labels)
    log_odds = np.where(labelled, _CERTAIN * (2 * labels - 1), log_odds - model.even_odds)
    suspicion = np.where(labelled, labels, reconsider(flows, log_odds, model.rounds))
    kept = suspicion > SUSPICIOUS
    kept &= ~_routine(flows, log_odds, kept)
    strays = (_strays_at_hubs(flows, kept) & ~labelled[:, None])[kept].reshape(-1)
    flows, suspicion = flows[kept], suspicion[kept]
    pairs = grouping.touching_pairs(flows)
    pairs = pairs[~strays[pairs].any(axis=1)]
    affinities = model.affinity(grouping.describe_pairs(flows, suspicion, pairs)) if len(pairs) else np.zeros(0)
    shared = np.array(list(_sharing_pairs(index, flows)), np.intp).reshape(-1, 2)
    groups = grouping.agglomerate(
        len(flows), np.concatenate([pairs >> 1, shared]), np.concatenate([affinities, np.ones(len(shared))])
    )
    return [
        FoundRing(flows["payment"][group], suspicion[group])
        for group in groups
        if len(group) >= FEWEST_FLOWS and len(np.unique(flows["ends"][group])) >= FEWEST_ACCOUNTS
    ]


def _routine(flows: Array, log_odds: Array, suspicious: Array) -> Array:
    """Innocent-looking flows from a busy payer that is above suspicion: a mule's salary draws no employer in."""
    payers = flows["ends"][:, 0]
    counts, suspected = np.bincount(payers)[payers], np.bincount(payers, suspicious)[payers]
    trusted = (counts >= _BUSY_FLOWS) & (suspected < _TELLING_SHARES[_HUB_FLOWS] * counts)
    return trusted & (log_odds < hindsight.INNOCENT)


def _strays_at_hubs(flows: Array, suspicious: Array) -> Array:
    """For each end of each flow, whether it is one of the few false alarms that any steady hub has.

    An account that has just become busy is no such hub, and a run of suspicious flows is no stray.
    """
    strays = np.zeros((len(flows), 2), bool)
    for way, ends in enumerate(flows["ends"].T):
        order, counts = np.argsort(ends, kind="stable"), np.bincount(ends)
        stops = np.cumsum(counts)
        for hub in np.flatnonzero(counts > _HUB_FLOWS):
            own = order[stops[hub] - counts[hub] : stops[hub]]
            times, before = flows["time"][own], np.cumsum(np.append(0, suspicious[own]))
            near = np.searchsorted(times, times + _BURST, "right") - np.searchsorted(times, times - _BURST)
            stray = len(own) - near >= _HUB_FLOWS
            for width, share in _TELLING_SHARES.items():
                first = np.clip(np.arange(len(own)) - width // 2, 0, len(own) - width)
                stray &= before[first + width] - before[first] < share * width
            strays[own, way] = stray
    return strays


def _sharing_pairs(index: LiveIndex, flows: Array) -> Iterator[tuple[int, int]]:
    """Flows, close in time, to different accounts that share something which few others do.

    Payers are left out: two victims in one household do not make two scams one.
    """
    graph, users = index.graph, defaultdict(list)
    previous, depths, ends = graph.link_chains["previous"], graph.link_chains["depth"], graph.links["nodes"]
    heads, times = graph.nodes["link"], flows["time"]
    for flow, account in enumerate(flows["ends"][:, 1].tolist()):
        link = heads[account]
        for _ in range(_MOST_CREDENTIALS):
            if link == NONE:
                break
            if rarity(depths[heads[credential := ends[link >> 1, 1]]] - 1):
                users[credential].append((flow, account))
            link = previous[link]
    for uses in users.values():
        for (first, one), (second, other) in itertools.pairwise(uses):
            if one != other and times[second] - times[first] <= grouping.LONGEST_GAP:
                yield first, second
