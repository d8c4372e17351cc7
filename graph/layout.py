"""The live index's tables, and how to read them as of a past payment.

An edge `e` has two sides: `2e` at its payer or account, `2e + 1` at its payee or credential. Each node's
sides form a list, newest first. A payment records how long every table was when it arrived, and a later
change to a row is stamped with its position, so reading the past needs no copy of it.
"""

from typing import NamedTuple

import numpy as np

from ..core.clock import DAY
from ..core.jit import kernel
from ..core.tables import NONE, Array, Record, as_of, find

# Nodes that never get an edge: cash, and stand-ins for what a staged payment names for the first time.
NOBODY, NEW_PAYER, NEW_PAYEE, NEW_CREDENTIAL = range(4)
RESERVED_NODES = 4
UNKNOWN_TIME = -1

# A side's decayed counts. Each even cell counts payments sent, and the next one payments received.
PER_DAY, PER_MONTH, NEW_PER_DAYS, NEW_PER_MONTH = 0, 2, 4, 6
DECAY_TIMES = np.repeat([1.0, 30.0, 3.0, 30.0], 2) * DAY
COUNTERS = len(DECAY_TIMES)


def _record(**fields: object) -> np.dtype:
    return np.dtype(list(fields.items()), align=True)  # pyright: ignore


SIZES = _record(
    nodes="i4", payments="i4", pairs="i4", links="i4", verdicts="i4", standings="i4", early="i4", last_label="i8"
)
NODE = _record(kind="u1", payment="i4", link="i4", verdict="i4", standing="i4", first_seen="i8", opened="i8")
PAIR = _record(first="i4", last="i4", moved="i4")
PAYMENT = _record(
    seq="i8",
    time="i8",
    last_label="i8",
    amount="f4",
    payments_before="i4",
    links_before="i4",
    verdicts_before="i4",
    standings_before="i4",
    paid_before="i4",
    paid_back="i4",
    last_same_way="i4",
    last_other_way="i4",
    repeated_at="i4",
    returned_at="i4",
    void_at="i4",
    verdict="i4",
    credentials=("i4", 3),
    credential_known=("u1", 3),
    fresh="?",  # the first money from one account to another
    type="u2",
)
SIDE = _record(
    clock="i8",  # the node's latest time so far, which a late event does not turn back
    first_seen="i8",
    opened="i8",
    node="i4",
    last_fresh="i4",
    last=("i4", 2),  # the node's latest side as payer, and as payee
    total=("i4", 2),
    fresh_total="i4",
    counters=("f4", COUNTERS),
    usual_log_amount="f4",
    kind="u1",
)
LINK = _record(seq="i8", time="i8", nodes=("i4", 2), kind="u1")
VERDICT = _record(time="i8", payment="i4", undone_at="i4", flag="u1")
STANDING = _record(time="i8", confirmed="?")


class Graph(NamedTuple):
    sizes: Array
    node_map: Array
    nodes: Array
    pair_map: Array
    pairs: Array
    payment_map: Array
    early_map: Array  # labels and outcomes that came before their payment
    payments: Array
    sides: Array
    payment_chains: Array
    link_map: Array
    links: Array
    link_chains: Array
    verdicts: Array
    verdict_chains: Array
    standings: Array
    standing_chains: Array


@kernel
def pair_key(first: int, second: int) -> int:
    return ((first + 1) << 32) | second


@kernel
def last_side(graph: Graph, node: int, now: Record) -> int:
    return as_of(graph.payment_chains, graph.nodes[node].payment, 2 * now.payments_before)


@kernel
def last_link(graph: Graph, node: int, now: Record) -> int:
    return as_of(graph.link_chains, graph.nodes[node].link, 2 * now.links_before)


@kernel
def last_verdict(graph: Graph, node: int, now: Record) -> int:
    return as_of(graph.verdict_chains, graph.nodes[node].verdict, 2 * now.verdicts_before)


@kernel
def fresh_from(graph: Graph, side: int) -> int:
    """The newest first-time payment at or before this side, at its node."""
    return NONE if side == NONE else graph.sides[side].last_fresh


@kernel
def moved_money(payment: Record, now: Record) -> bool:
    return payment.void_at > now.payments_before


@kernel
def answered(payment: Record, now: Record) -> bool:
    """Whether the two parties have dealt with each other again."""
    return min(payment.repeated_at, payment.returned_at) < now.payments_before


@kernel
def is_confirmed(graph: Graph, node: int, now: Record) -> bool:
    standing = as_of(graph.standing_chains, graph.nodes[node].standing, now.standings_before)
    return standing != NONE and graph.standings[standing].confirmed


@kernel
def have_dealt(graph: Graph, first: int, second: int, now: Record) -> bool:
    for key in (pair_key(first, second), pair_key(second, first)):
        pair = find(graph.pair_map, key)
        if pair != NONE and graph.pairs[pair].first < now.payments_before:
            return True
    return False


@kernel
def has_link(graph: Graph, account: int, credential: int, now: Record) -> bool:
    link = find(graph.link_map, pair_key(account, credential))
    return link != NONE and link < now.links_before


@kernel
def holders(graph: Graph, credential: int, now: Record) -> int:
    side = last_link(graph, credential, now)
    return 0 if side == NONE else graph.link_chains[side].depth


@kernel
def counter(side: Record, cell: int, time: int) -> float:
    return side.counters[cell] * np.exp(-max(time - side.clock, 0) / DECAY_TIMES[cell])
