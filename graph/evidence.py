"""Which earlier edges a payment's graph features were computed from, and how much each one mattered."""

from collections.abc import Sequence

import numpy as np

from ..core.clock import DAY
from ..core.jit import kernel
from ..core.scorer import PAYMENT_EDGE, Signal
from ..core.tables import NONE, Array, Record
from . import flows, sharing, taint
from .cluster import WINDOW_DAYS, WINDOWS, Cluster, gather, new_cluster
from .features import PARTIES
from .index import LiveIndex
from .layout import Graph, fresh_from, holders, last_link, last_verdict, moved_money

_MOST_PER_FAMILY = 12
_EDGE = np.dtype([("number", "i8"), ("kind", "u1"), ("weight", "f8")], align=True)

# Families of features that read the same edges. Each party has its own of the first five.
_LATEST, _NEW_PAYEES, _NEW_PAYERS, _FRAUDS, _SHARING = range(5)
_PER_PARTY = 5
_PAIR, _CREDENTIALS, _CLUSTERS = range(2 * _PER_PARTY, 2 * _PER_PARTY + 3)
_FAMILIES = _CLUSTERS + len(WINDOWS)
_OF_FLOWS = ~np.isin(range(_FAMILIES), [_FRAUDS, _SHARING, _PER_PARTY + _FRAUDS, _PER_PARTY + _SHARING, _CREDENTIALS])
_FADES_IN, _IF_ANSWERED, _IF_NOT_FIRST = 8 * DAY, 0.05, 0.25
_OF_NEW_CONTACTS = ("new_amount", "one_off_share", "new_contact_history", "mutual_contacts")


def _families(code: str) -> list[int]:
    owner, _, name = code.partition("_")
    if owner in PARTIES:
        if name.startswith(("fan_out", "since_new_payee", "outflow")):
            families = [_NEW_PAYEES]
        elif name.startswith(("fan_in", "since_new_payer", "inflow")):
            families = [_NEW_PAYERS]
        elif name in _OF_NEW_CONTACTS:
            families = [_NEW_PAYEES, _NEW_PAYERS]
        else:
            groups = (_FRAUDS, taint.SIGNALS), (_SHARING, sharing.PARTY_SIGNALS), (_LATEST, flows.SIGNALS)
            families = [family for family, signals in groups if any(signal.code == name for signal in signals)]
        return [PARTIES.index(owner) * _PER_PARTY + family for family in families]
    if owner.startswith("cluster"):
        return [_CLUSTERS + WINDOW_DAYS.index(int(owner.removeprefix("cluster")[:-1]))]
    if code == "shared_between_parties":
        return [_SHARING, _PER_PARTY + _SHARING]
    if any(signal.code == code for signal in sharing.PAYMENT_SIGNALS):
        return [_CREDENTIALS]
    return [_PAIR] if "paid" in code else []


@kernel
def _note(out: Array, count: int, number: int, kind: int, weight: float) -> int:
    if count == len(out):
        return count
    out[count].number, out[count].kind, out[count].weight = number, kind, weight
    return count + 1


@kernel
def _note_holders(graph: Graph, credential: int, now: Record, out: Array, count: int) -> int:
    side, weight = last_link(graph, credential, now), sharing.rarity(max(holders(graph, credential, now) - 1, 1))
    while side != NONE and weight > 0:
        count = _note(out, count, side >> 1, graph.links[side >> 1].kind, weight)
        side = graph.link_chains[side].previous
    return count


@kernel
def _note_party(graph: Graph, at: int, family: int, out: Array) -> int:
    now, node, count = graph.payments[at >> 1], graph.sides[at].node, 0
    if family == _SHARING:
        side = last_link(graph, node, now)
        for _ in range(sharing.MOST_LINKS):
            if side != NONE:
                count = _note_holders(graph, graph.links[side >> 1].nodes[1], now, out, count)
                side = graph.link_chains[side].previous
    elif family == _FRAUDS:
        side = last_verdict(graph, node, now)
        for _ in range(_MOST_PER_FAMILY):
            if side != NONE:
                if graph.verdicts[side >> 1].undone_at >= now.verdicts_before:
                    count = _note(out, count, graph.verdicts[side >> 1].payment, PAYMENT_EDGE, 1.0)
                side = graph.verdict_chains[side].previous
    else:
        side = at
        for _ in range(_MOST_PER_FAMILY if family == _LATEST else flows.MOST_WALKED):
            side = graph.payment_chains[side].previous
            side = side if family == _LATEST else fresh_from(graph, side)
            if side == NONE:
                break
            payment = graph.payments[side >> 1]
            recent = now.time - payment.time <= flows.FORTNIGHT and moved_money(payment, now)
            if family == _LATEST or (recent and side & 1 == family - _NEW_PAYEES):
                count = _note(out, count, side >> 1, PAYMENT_EDGE, 1 / (count + 1) ** (2 if family == _LATEST else 0.5))
    return count


@kernel
def _note_family(graph: Graph, number: int, family: int, cluster: Cluster, out: Array) -> int:
    now, count = graph.payments[number], 0
    if family < _PAIR:
        return _note_party(graph, 2 * number + family // _PER_PARTY, family % _PER_PARTY, out)
    if family == _PAIR:
        for earlier in (now.last_same_way, now.last_other_way):
            if earlier != NONE:
                count = _note(out, count, earlier, PAYMENT_EDGE, 1.0)
    elif family == _CREDENTIALS:
        for slot in range(3):
            count = _note_holders(graph, now.credentials[slot], now, out, count)
    else:
        for at in range(gather(graph, number, WINDOWS[family - _CLUSTERS], cluster)[0]):
            edge = cluster.edges[at]
            count = _note(out, count, edge.payment, PAYMENT_EDGE, 1 / edge.hops)
    return count


@kernel
def _collect(graph: Graph, number: int, strengths: Array, cluster: Cluster, out: Array) -> int:
    start = 0
    for family in range(len(strengths)):
        if strengths[family] > 0:
            count, total = _note_family(graph, number, family, cluster, out[start:]), 0.0
            for at in range(start, start + count):
                total += out[at].weight
            for at in range(start, start + count):
                out[at].weight *= strengths[family] / total
            start += count
    return start


class FeatureEvidence:
    def __init__(self, index: LiveIndex, signals: Sequence[Signal]) -> None:
        self._index, self._cluster, self._out = index, new_cluster(), np.zeros(1024, _EDGE)
        self._shares = np.zeros((len(signals), _FAMILIES))
        for column, signal in enumerate(signals):
            if families := _families(signal.code):
                self._shares[column, families] = 1 / len(families)

    def edges(self, payment: int, strengths: Array, *, of_flows: bool) -> list[tuple[int, int, float]]:
        """Shares each signal's strength among its edges, as (number, kind, weight). An edge may come twice.

        Either those behind the flow of money, or those behind known fraud and shared details.
        """
        of_families = strengths @ self._shares * (of_flows == _OF_FLOWS)
        return self._out[: _collect(self._index.graph, payment, of_families, self._cluster, self._out)].tolist()

    def bearing(self, payment: int, earlier: Array) -> Array:
        """From 0 to 1. Old payments, and those of parties who know each other, are the backdrop of a flow of money."""
        now, before = self._index.graph.payments[payment], self._index.graph.payments[earlier]
        answered = (np.minimum(before["repeated_at"], before["returned_at"]) < payment) | (before["paid_back"] > 0)
        fading = np.exp(-np.clip((now["time"] - before["time"]) / _FADES_IN, 0, 20))
        return fading * np.where(answered, _IF_ANSWERED, 1) * np.where(before["fresh"], 1, _IF_NOT_FIRST)
