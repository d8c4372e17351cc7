"""The index as one payment would have found it, had some earlier edges never been.

The rows that differ are rewritten in place, and put back afterwards.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from ..core.jit import kernel
from ..core.rows import ACCOUNT, PAYMENT, ROW
from ..core.tables import NEVER, NONE, Array, as_of, find, push, put
from .index import LiveIndex
from .layout import NOBODY, UNKNOWN_TIME, Graph, pair_key
from .updates import write_side

# An edge that so many of an account's own have followed stays at that account: it is a hub, and would hardly notice.
MOST_REWRITTEN = 2_000


class Undo:
    def __init__(self) -> None:
        self._saved: list[tuple[Array, Any, Array]] = []

    def save(self, table: Array, rows: Any) -> None:
        self._saved.append((table, rows, table[rows].copy()))

    def restore(self) -> None:
        for table, rows, saved in reversed(self._saved):
            table[rows] = saved


@kernel
def _walk(chains: Array, head: int, bound: int, oldest: int, out: Array) -> int:
    count, head = 0, as_of(chains, head, bound)
    while head >= oldest and count < len(out):
        out[count], head, count = head, chains[head].previous, count + 1
    return count


def _since(chains: Array, head: int, bound: int, oldest: int) -> Array:
    """A list's entries from `oldest` up to `bound`, in order."""
    out = np.empty(MOST_REWRITTEN, np.int32)
    return out[: _walk(chains, head, int(bound), oldest, out)][::-1]


@kernel
def _rewrite(graph: Graph, node: int, sides: Array, number: int) -> None:
    for side in sides:
        opened = graph.sides[side].opened
        if graph.nodes[node].first_seen == UNKNOWN_TIME:
            graph.nodes[node].first_seen = graph.payments[side >> 1].time
        write_side(graph, side, node, graph.sides[side].kind)
        graph.sides[side].opened = opened
        if side >> 1 != number:
            graph.nodes[node].payment = side


@kernel
def _forget_in_pair(graph: Graph, omitted: int, later: Array) -> None:
    """`later` has the payments that followed it between the same two parties, either way."""
    gone, payer, payee = graph.payments[omitted], graph.sides[2 * omitted].node, graph.sides[2 * omitted + 1].node
    for number in later:
        payment, moved = graph.payments[number], gone.void_at > number
        if graph.sides[2 * number].node == payer:
            payment.paid_before -= moved
            to_account = graph.sides[2 * number + 1].kind == ACCOUNT
            payment.fresh = payment.paid_before == 0 and to_account and payer != NOBODY and payer != payee
        else:
            payment.paid_back -= moved
        if payment.last_same_way == omitted:
            payment.last_same_way = gone.last_same_way
        if payment.last_other_way == omitted:
            payment.last_other_way = gone.last_same_way
    if gone.last_same_way == NONE:
        graph.pairs[find(graph.pair_map, pair_key(payer, payee))].first = gone.repeated_at
    else:
        before = graph.payments[gone.last_same_way]
        before.repeated_at, before.returned_at = gone.repeated_at, min(before.returned_at, gone.returned_at)
    if gone.last_other_way != NONE and graph.payments[gone.last_other_way].returned_at == omitted:
        other = graph.payments[gone.last_other_way]
        other.returned_at = gone.repeated_at if gone.repeated_at < other.repeated_at else NEVER


def _omit_payments(graph: Graph, number: int, omitted: Array, undo: Undo) -> Array:
    ends = graph.sides["node"][2 * omitted[:, None] + np.arange(2)]
    histories: dict[int, Array] = {}
    for node in np.setdiff1d(ends, [NOBODY]).tolist():
        oldest = int(omitted[(ends == node).any(axis=1)].min())
        past = _since(graph.payment_chains, graph.nodes["payment"][node], 2 * number, 2 * oldest)
        own = [side for side in (2 * number, 2 * number + 1) if graph.sides["node"][side] == node]
        histories[node] = np.array([*past, *own], np.int32)
    sides = np.concatenate(list(histories.values()))
    neighbours = [graph.payments[name][omitted] for name in ("last_same_way", "last_other_way")]
    undo.save(graph.payments, np.setdiff1d(np.concatenate([sides >> 1, *neighbours]), [NONE]))
    undo.save(graph.sides, sides)
    undo.save(graph.payment_chains, sides)
    undo.save(graph.nodes, list(histories))
    for payment, (payer, payee) in zip(omitted.tolist(), ends.tolist(), strict=True):
        node, other = min(((payer, payee), (payee, payer)), key=lambda way: len(histories.get(way[0], ())) or NEVER)
        later = histories[node][(graph.sides["node"][histories[node] ^ 1] == other) & (histories[node] >> 1 > payment)]
        undo.save(graph.pairs, find(graph.pair_map, pair_key(payer, payee)))
        _forget_in_pair(graph, payment, later >> 1)
    for node, history in histories.items():
        graph.nodes["payment"][node] = previous = graph.payment_chains["previous"][history[0]]
        if previous == NONE and graph.nodes["first_seen"][node] == graph.payments["time"][history[0] >> 1]:
            graph.nodes["first_seen"][node] = UNKNOWN_TIME
        _rewrite(graph, node, history[~np.isin(history >> 1, omitted)], number)
        verdicts = _since(graph.verdict_chains, graph.nodes["verdict"][node], NEVER, 0) >> 1
        undo.save(graph.verdicts, verdicts := verdicts[np.isin(graph.verdicts["payment"][verdicts], omitted)])
        graph.verdicts["undone_at"][verdicts] = NONE
    return np.sort(sides[~np.isin(sides >> 1, omitted)])


def _omit_links(graph: Graph, number: int, omitted: Array, undo: Undo) -> None:
    ends, now = graph.links["nodes"][omitted], graph.payments[number]
    undo.save(graph.payments, number)
    for node in np.unique(ends).tolist():
        oldest = int(omitted[(ends == node).any(axis=1)].min())
        sides = _since(graph.link_chains, graph.nodes["link"][node], 2 * now["links_before"], 2 * oldest)
        undo.save(graph.link_chains, sides)
        undo.save(graph.nodes, node)
        head = graph.link_chains["previous"][sides[0]]
        for side in sides[~np.isin(sides >> 1, omitted)]:
            push(graph.link_chains, side, head)
            head = side
        graph.nodes["link"][node] = head
    for account, credential in ends.tolist():
        if account == graph.sides["node"][2 * number]:
            now["credential_known"][now["credentials"] == credential] = 0


@contextmanager
def omitting(graph: Graph, number: int, payments: Sequence[int], links: Sequence[int]) -> Iterator[Array]:
    """Inside it, only the payment `number` may be read. It gives the sides that were rewritten, in order."""
    undo, sides = Undo(), np.zeros(0, np.int32)
    keys = {link: pair_key(*graph.links["nodes"][link].tolist()) for link in links}
    try:
        if len(payments):
            sides = _omit_payments(graph, number, np.unique(payments).astype(np.int32), undo)
        if len(links):
            _omit_links(graph, number, np.unique(links), undo)
        for key in keys.values():
            put(graph.link_map, key, NEVER)
        yield sides
    finally:
        undo.restore()
        for link, key in keys.items():
            put(graph.link_map, key, link)


def warm_omitting() -> None:
    """Loads its kernels, which would otherwise hold payments up at the first explanation."""
    index, payer, payee = LiveIndex(), 1, 2
    rows = np.zeros(2, ROW)
    rows[["kind", "payee_kind", "payer", "payee", "device", "amount"]] = PAYMENT, ACCOUNT, payer, payee, 3, 1.0
    rows["key"] = [4, 5]
    index.take(rows, keep=True)
    with omitting(index.graph, 1, [0], [0]):
        pass
