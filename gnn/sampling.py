"""Temporal neighbour sampling: each party's latest payments, and each of those neighbours' latest."""

from typing import NamedTuple

import numpy as np

from ..core.jit import kernel
from ..core.tables import NONE, Array
from ..graph.index import LiveIndex
from ..graph.layout import Graph, last_side

FIRST_HOP = 10
SECOND_HOP = 3


class Neighbourhoods(NamedTuple):
    """Sides of earlier payments, newest first, padded with NONE."""

    payments: Array  # [n]
    first: Array  # [n, party, FIRST_HOP]
    second: Array  # [n, party, FIRST_HOP, SECOND_HOP]

    def take(self, rows: Array) -> Neighbourhoods:
        return Neighbourhoods(*(np.ascontiguousarray(part[rows]) for part in self))


@kernel
def _fill(graph: Graph, side: int, out: Array) -> None:
    for place in range(len(out)):
        if side == NONE:
            break
        out[place], side = side, graph.payment_chains[side].previous


@kernel
def _sample(graph: Graph, out: Neighbourhoods) -> None:
    for row in range(len(out.payments)):
        number = out.payments[row]
        for way in range(2):
            _fill(graph, graph.payment_chains[2 * number + way].previous, out.first[row, way])
            for place in range(FIRST_HOP):
                if out.first[row, way, place] != NONE:
                    neighbour = graph.sides[out.first[row, way, place] ^ 1].node
                    _fill(graph, last_side(graph, neighbour, graph.payments[number]), out.second[row, way, place])


def sample(index: LiveIndex, payments: Array) -> Neighbourhoods:
    shape = (len(payments), 2, FIRST_HOP)
    out = Neighbourhoods(payments, np.full(shape, NONE, np.int32), np.full((*shape, SECOND_HOP), NONE, np.int32))
    _sample(index.graph, out)
    return out
