"""Temporal neighbour sampling: each party's latest payments, and each of those neighbours' latest."""

from typing import NamedTuple

import numpy as np

from ..core.jit import kernel
from ..core.tables import NONE, Array
from ..graph.index import LiveIndex
from ..graph.layout import NOBODY, Graph, last_side

FIRST_HOP = 10
SECOND_HOP = 3


class Neighbourhoods(NamedTuple):
    """Sides of earlier payments, newest first, padded with NONE."""

    payments: Array  # [n]
    first: Array  # [n, party, FIRST_HOP]
    second: Array  # [n, party, FIRST_HOP, SECOND_HOP]

    def take(self, rows: Array) -> "Neighbourhoods":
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


def sample_for_training(index: LiveIndex, payments: Array) -> Neighbourhoods:
    """By pyg-lib. It is not on PyPI, so where it is absent the live index gives the same neighbours."""
    try:
        from pyg_lib.sampler import neighbor_sample  # pyright: ignore[reportMissingImports]
    except ImportError:
        return sample(index, payments)
    import torch

    ends = index.parties.reshape(-1).astype(np.int64)
    listed = ends != NOBODY
    listed[1::2] &= ends[1::2] != ends[::2]  # a payment to oneself is listed once
    sides = np.flatnonzero(listed)
    sides = sides[np.argsort(ends[sides], kind="stable")]
    starts = np.searchsorted(ends[sides], np.arange(ends.max() + 2))
    row_starts, neighbours = torch.from_numpy(starts), torch.from_numpy(ends[sides ^ 1])
    numbers = torch.from_numpy(sides >> 1)

    def latest(nodes: Array, before: Array, count: int) -> Array:
        # Its time bound is inclusive, and a payment must not sample itself.
        bounds = torch.from_numpy(np.broadcast_to(before - 1, nodes.shape).astype(np.int64).reshape(-1))
        seeds, _, _, edges, *_ = neighbor_sample(
            row_starts,
            neighbours,
            torch.from_numpy(nodes.reshape(-1)),
            [count],
            edge_time=numbers,
            seed_time=bounds,
            disjoint=True,
            temporal_strategy="last",
        )
        assert edges is not None
        seeds, found = seeds.numpy(), sides[edges.numpy()]
        out = np.full((nodes.size, count), NONE, np.int32)
        out[seeds, np.searchsorted(seeds, seeds, side="right") - 1 - np.arange(len(seeds))] = found
        return out.reshape(*nodes.shape, count)

    firsts, seconds = [], []
    for part in np.array_split(payments, len(payments) // 8192 + 1):
        firsts.append(first := latest(ends.reshape(-1, 2)[part], part[:, None], FIRST_HOP))
        seconds.append(latest(np.where(first == NONE, NOBODY, ends[first ^ 1]), part[:, None, None], SECOND_HOP))
    return Neighbourhoods(payments, np.concatenate(firsts), np.concatenate(seconds))
