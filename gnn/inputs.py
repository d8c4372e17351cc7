"""The network's inputs. Each edge is described relative to the payment being scored, and no node has an id."""

import math
from typing import NamedTuple

import numpy as np

from ..core.clock import DAY
from ..core.jit import kernel
from ..core.rows import CARD, CASH, DEVICE, MERCHANT
from ..core.tables import NONE, Array, Record
from ..graph.index import LiveIndex
from ..graph.layout import (
    COUNTERS,
    NOBODY,
    UNKNOWN_TIME,
    Graph,
    counter,
    has_link,
    have_dealt,
    holders,
    last_link,
    moved_money,
)
from ..graph.sharing import rarity
from .memory import STEP, Memory, log_amount, log_gap, write_step
from .sampling import FIRST_HOP, SECOND_HOP, Neighbourhoods

LINKS = 6
TYPE_BITS = 3
NODE_WIDTH = COUNTERS + 8
BRIEF_WIDTH = 10  # an edge's first cell says that it is there, and its second is its age
EDGE_WIDTH = BRIEF_WIDTH + 5 + TYPE_BITS + NODE_WIDTH
LINK_WIDTH = 7
PAYMENT_WIDTH = 11 + TYPE_BITS


class Inputs(NamedTuple):
    payment: Array
    parties: Array
    memory_steps: Array
    edges: Array  # oldest first, with the padding before them
    second_edges: Array
    links: Array


_SHAPES = Inputs(
    (PAYMENT_WIDTH,),
    (2, NODE_WIDTH),
    (2, STEP),
    (2, FIRST_HOP, EDGE_WIDTH),
    (2, FIRST_HOP, SECOND_HOP, BRIEF_WIDTH),
    (2, LINKS, LINK_WIDTH),
)


def blank_inputs(count: int) -> Inputs:
    return Inputs(*(np.zeros((count, *shape), np.float32) for shape in _SHAPES))


@kernel
def _write_type(code: int, out: Array) -> None:
    if code != 0:
        for bit in range(TYPE_BITS):
            out[bit] = 2 * ((code >> bit) & 1) - 1


@kernel
def _write_node(graph: Graph, named: Record, latest: int, now: Record, out: Array) -> None:
    out[1], out[2] = named.kind == MERCHANT, named.kind == CASH
    if named.opened != UNKNOWN_TIME:
        out[3] = 3 - log_gap(now.time - named.opened)
    if latest == NONE:
        return
    side = graph.sides[latest]
    out[0], out[4] = 1, math.log1p(graph.payment_chains[latest].depth) / 3
    out[5], out[6] = log_gap(now.time - side.first_seen), log_gap(now.time - side.clock)
    out[7] = side.usual_log_amount / 2 - 2 if side.usual_log_amount >= 0 else 0
    for cell in range(COUNTERS):
        out[8 + cell] = math.log1p(counter(side, cell, now.time)) / 2


@kernel
def _write_brief(graph: Graph, side: int, now: Record, own: int, other: int, out: Array) -> None:
    payment, far = graph.payments[side >> 1], graph.sides[side ^ 1].node
    out[0], out[1], out[2] = 1, log_gap(now.time - payment.time), 2 * (side & 1) - 1
    out[3], out[4] = payment.paid_before == 0 and payment.paid_back == 0, not moved_money(payment, now)
    out[5] = log_amount(payment.amount)
    if payment.amount >= 0 and now.amount >= 0:
        out[6] = math.exp(-8 * abs(out[5] - log_amount(now.amount)))
    out[7], out[8] = far == own, far == other and far != NOBODY
    out[9] = math.exp(-max(now.time - payment.time, 0) / (3 * DAY))


@kernel
def _write_edge(graph: Graph, side: int, beyond: int, now: Record, own: int, other: int, out: Array) -> None:
    _write_brief(graph, side, now, own, other, out)
    payment, far, at = graph.payments[side >> 1], graph.sides[side ^ 1], BRIEF_WIDTH
    if payment.amount >= 0 and now.amount >= 0:
        out[at] = out[5] - log_amount(now.amount)
    out[at + 1], out[at + 2] = payment.repeated_at < now.payments_before, payment.returned_at < now.payments_before
    out[at + 3] = payment.paid_back > 0
    out[at + 4] = far.node != NOBODY and have_dealt(graph, far.node, other, now)
    _write_type(payment.type, out[at + 5 :])
    _write_node(graph, far, beyond, now, out[at + 5 + TYPE_BITS :])


@kernel
def _write_links(graph: Graph, own: int, other: int, now: Record, out: Array) -> None:
    side = last_link(graph, own, now)
    for place in range(LINKS):
        if side == NONE:
            break
        link, cells = graph.links[side >> 1], out[place]
        sharers = holders(graph, link.nodes[1], now) - 1
        cells[0], cells[1] = 1, log_gap(now.time - link.time)
        cells[2], cells[3] = link.kind == CARD, link.kind == DEVICE
        cells[4], cells[5] = math.log1p(sharers) / 2, rarity(sharers)
        cells[6] = rarity(sharers) > 0 and has_link(graph, other, link.nodes[1], now)
        side = graph.link_chains[side].previous


@kernel
def _write_payment(now: Record, out: Array) -> None:
    out[0], out[1] = log_amount(now.amount), now.amount >= 0
    out[2], out[3] = now.paid_before == 0, math.log1p(now.paid_before) / 2
    out[4], out[5] = now.paid_back == 0, math.log1p(now.paid_back) / 2
    angle = 2 * math.pi * (now.time % DAY) / DAY
    out[6], out[7] = math.sin(angle), math.cos(angle)
    for slot in range(3):
        if now.credentials[slot] != NOBODY:
            out[8 + slot] = -1 if now.credential_known[slot] else 1
    _write_type(now.type, out[11:])


@kernel
def _write(graph: Graph, around: Neighbourhoods, out: Inputs) -> None:
    for row in range(len(around.payments)):
        number = around.payments[row]
        now = graph.payments[number]
        _write_payment(now, out.payment[row])
        for way in range(2):
            at, latest = 2 * number + way, around.first[row, way, 0]
            own, other = graph.sides[at].node, graph.sides[at ^ 1].node
            _write_node(graph, graph.sides[at], latest, now, out.parties[row, way])
            _write_links(graph, own, other, now, out.links[row, way])
            for place in range(FIRST_HOP):
                side, step = around.first[row, way, place], FIRST_HOP - 1 - place
                if side == NONE:
                    break
                beyond = around.second[row, way, place]
                _write_edge(graph, side, beyond[0], now, own, other, out.edges[row, way, step])
                for further in range(SECOND_HOP):
                    if beyond[further] != NONE:
                        _write_brief(graph, beyond[further], now, own, other, out.second_edges[row, way, step, further])


@kernel
def _write_steps(graph: Graph, memory: Array, first: Array, out: Array) -> None:
    for row in range(len(first)):
        for way in range(2):
            if first[row, way, 0] != NONE:
                write_step(graph, memory, first[row, way, 0], out[row, way])


def recall(index: LiveIndex, memory: Memory, around: Neighbourhoods, out: Inputs) -> Inputs:
    """Writes the one input that differs from network to network."""
    _write_steps(index.graph, memory.after, around.first, out.memory_steps)
    return out


def shared_inputs(index: LiveIndex, around: Neighbourhoods) -> Inputs:
    _write(index.graph, around, out := blank_inputs(len(around.payments)))
    return out


def build_inputs(index: LiveIndex, memory: Memory, around: Neighbourhoods) -> Inputs:
    return recall(index, memory, around, shared_inputs(index, around))
