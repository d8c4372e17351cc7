"""The cluster of recent first-time payments around a payment, and the laundering shapes in it."""

from typing import NamedTuple

import numpy as np

from ..core.clock import DAY
from ..core.jit import kernel
from ..core.scorer import Signal
from ..core.tables import NONE, Array, Record
from .layout import NEW_PER_DAYS, NEW_PER_MONTH, Graph, answered, counter, fresh_from, last_side, moved_money

MOST_EDGES = 64
MOST_PER_NODE = 20
WINDOW_DAYS = (4, 10)
WINDOWS = tuple(days * DAY for days in WINDOW_DAYS)
_HUB_NEW_CONTACTS = 60
_HUB_BURST_SHARE = 0.3
PAYER, PAYEE = 0, 1

SIGNALS = (
    Signal("size", "{} first-time payments in DAYS days form one cluster with this one"),
    Signal("smaller_side", "the payment joins two clusters of DAYS days, the smaller with {} accounts"),
    Signal("payer_side", "{} accounts are tied to the payer by first-time payments in DAYS days"),
    Signal("payee_side", "{} accounts are tied to the payee by first-time payments in DAYS days"),
    Signal("reach", "the cluster of first-time payments in DAYS days reaches {} hops from here"),
    Signal("loops", "the cluster of first-time payments in DAYS days is dense: it has {} loops"),
    Signal("cycle", "the money returns to its source in {} hops within DAYS days", "count", "no money comes back"),
    Signal("chain", "the money reached the payer through {} first-time payments in a row within DAYS days"),
    Signal("scatter_gather", "{} other accounts passed money from the payer's source to the payee in DAYS days"),
    Signal("relays", "{} accounts in the cluster both received and sent new money in DAYS days"),
    Signal("widest", "one account in the cluster has {} new contacts in DAYS days"),
    Signal("one_off", "{} of the cluster's payments in DAYS days were one payment, one way", "share"),
    Signal("amount", "the cluster's payments in DAYS days are about {} each", "amount"),
    Signal("spread", "the cluster's amounts in DAYS days differ from this one by a factor of about {}", "number"),
    Signal("history", "the accounts in the cluster of DAYS days had about {} earlier payments each"),
    Signal("span", "the cluster of first-time payments began {} ago", "duration"),
)

_EDGE = np.dtype([("payment", "i4"), ("source", "i4"), ("target", "i4"), ("hops", "i4")])
_MEMBER = np.dtype(
    [(name, "i4") for name in ("node", "hops", "root", "sent", "received", "chain", "from_payee", "feeds_payer", "fed")]
)


class Cluster(NamedTuple):
    """Scratch space. Edges name their ends by place in `members`, which starts with the payer and the payee."""

    edges: Array
    members: Array


def new_cluster() -> Cluster:
    return Cluster(np.zeros(MOST_EDGES, _EDGE), np.zeros(MOST_EDGES + 2, _MEMBER))


@kernel
def _is_steady_hub(side: Record, time: int) -> bool:
    """Always meeting new parties, like a marketplace. A collector's new contacts come in a burst."""
    month = counter(side, NEW_PER_MONTH, time) + counter(side, NEW_PER_MONTH + 1, time)
    days = counter(side, NEW_PER_DAYS, time) + counter(side, NEW_PER_DAYS + 1, time)
    return month > _HUB_NEW_CONTACTS and days < _HUB_BURST_SHARE * month


@kernel
def _admit(member: Record, node: int, hops: int, root: int) -> None:
    member.node, member.hops, member.root = node, hops, root
    member.sent = member.received = member.chain = member.feeds_payer = member.fed = 0
    member.from_payee = NONE


@kernel
def gather(graph: Graph, number: int, window: int, cluster: Cluster) -> tuple[int, int]:
    """Breadth first from both parties. Returns the counts of edges, which are left in time order, and members."""
    now, edges, members = graph.payments[number], cluster.edges, cluster.members
    for root in (PAYER, PAYEE):
        _admit(members[root], graph.sides[2 * number + root].node, 0, root)
    edge_count, member_count, here = 0, 2, 0
    while here < member_count and edge_count < MOST_EDGES:
        member = members[here]
        side = last_side(graph, member.node, now)
        if side != NONE and _is_steady_hub(graph.sides[side], now.time):
            side = NONE
        for _ in range(MOST_PER_NODE):
            side = fresh_from(graph, side)
            if side == NONE or edge_count == MOST_EDGES or now.time - graph.sides[side].clock > window:
                break
            payment, place = graph.payments[side >> 1], 0
            while place < edge_count and edges[place].payment < side >> 1:
                place += 1
            seen = place < edge_count and edges[place].payment == side >> 1
            if not seen and moved_money(payment, now) and now.time - payment.time <= window:
                there = 0
                while there < member_count and members[there].node != graph.sides[side ^ 1].node:
                    there += 1
                if there == member_count:
                    _admit(members[there], graph.sides[side ^ 1].node, member.hops + 1, member.root)
                    member_count += 1
                for later in range(edge_count, place, -1):
                    edges[later] = edges[later - 1]
                edge = edges[place]
                edge.payment, edge.hops = side >> 1, member.hops + 1
                edge.source, edge.target = (there, here) if side & 1 else (here, there)
                edge_count += 1
            side = graph.payment_chains[side].previous
        here += 1
    return edge_count, member_count


@kernel
def _follow_money(cluster: Cluster, edge_count: int, out: Record) -> None:
    edges, members = cluster.edges, cluster.members
    members[PAYEE].from_payee = 0
    for at in range(edge_count):
        if edges[at].target == PAYER:
            members[edges[at].source].feeds_payer = 1
    out.scatter_gather = 0
    for at in range(edge_count):
        source, target = members[edges[at].source], members[edges[at].target]
        source.sent += 1
        target.received += 1
        target.chain = max(target.chain, source.chain + 1)
        if source.from_payee != NONE and (target.from_payee == NONE or source.from_payee + 1 < target.from_payee):
            target.from_payee = source.from_payee + 1
        target.fed |= source.feeds_payer
        out.scatter_gather += edges[at].target == PAYEE and edges[at].source != PAYER and source.fed == 1
    out.chain = members[PAYER].chain
    if members[PAYER].from_payee != NONE:
        out.cycle = members[PAYER].from_payee + 1


@kernel
def measure_cluster(graph: Graph, number: int, window: int, cluster: Cluster, out: Record) -> None:
    now, members = graph.payments[number], cluster.members
    edge_count, member_count = gather(graph, number, window, cluster)
    _follow_money(cluster, edge_count, out)
    out.size, out.loops = edge_count, edge_count + 2 - member_count
    out.payer_side = out.payee_side = out.reach = out.relays = out.widest = 0
    for at in range(member_count):
        member = members[at]
        out.payer_side += at > PAYEE and member.root == PAYER
        out.payee_side += at > PAYEE and member.root == PAYEE
        out.reach = max(out.reach, member.hops)
        out.relays += member.sent > 0 and member.received > 0
        out.widest = max(out.widest, member.sent + member.received)
    out.smaller_side = min(out.payer_side, out.payee_side)
    one_off = priced = log_amounts = spread = log_histories = 0.0
    for at in range(edge_count):
        earlier = cluster.edges[at].payment
        payment = graph.payments[earlier]
        one_off += payment.paid_back == 0 and not answered(payment, now)
        log_histories += np.log(
            min(graph.payment_chains[2 * earlier].depth, graph.payment_chains[2 * earlier + 1].depth)
        )
        out.span = np.fmax(out.span, max(now.time - payment.time, 0))
        if payment.amount > 0:
            priced += 1
            log_amounts += np.log(payment.amount)
            spread += abs(np.log1p(payment.amount) - np.log1p(now.amount))
    out.one_off, out.history = one_off / edge_count, np.expm1(log_histories / edge_count)
    out.amount, out.spread = np.exp(log_amounts / priced), np.exp(spread / priced)
