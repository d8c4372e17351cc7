"""The exported temporal GNN, as a scorer. It needs onnxruntime, not torch."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from ..core.networks import in_parts, load_network
from ..core.scorer import Group, Scorer, Signal
from ..core.tables import NONE, Array
from ..graph.index import LiveIndex
from .inputs import recall, shared_inputs
from .memory import GruWeights, Memory
from .sampling import FIRST_HOP, Neighbourhoods, sample

SIGNALS = (
    Signal("gnn_payment", "the graph network rates the flow of money around this payment at {} risk", "log_odds"),
    Signal("gnn_payer", "the graph network rates the payer's relations at {} risk", "log_odds"),
    Signal("gnn_payee", "the graph network rates the payee's relations at {} risk", "log_odds"),
)


class ExportedNetwork(NamedTuple):
    onnx: bytes
    gru: GruWeights


class GnnScorer(Scorer):
    """Averages its networks. It reads an index that another scorer keeps, so it takes each event after that one."""

    part = "gnn"
    group: Group = "graph"
    signals = SIGNALS

    def __init__(self, index: LiveIndex, networks: Sequence[ExportedNetwork]) -> None:
        self._index = index
        self._networks = [(load_network(network.onnx), Memory(index, network.gru)) for network in networks]

    def take(self, rows: Array, *, keep: bool) -> None:
        for _, memory in self._networks:
            memory.catch_up()

    def measure(self, numbers: Array) -> Array:
        return in_parts(lambda part: self._run(sample(self._index, part)), numbers, len(SIGNALS))

    @contextmanager
    def remembering(self, sides: Array) -> Iterator[None]:
        """While the index has these sides rewritten. The memories of accounts further away stay as they were."""
        sides = sides[sides < 2 * self._index.payment_count]
        saved = [memory.after[sides] for _, memory in self._networks]
        try:
            for _, memory in self._networks:
                memory.recompute(sides)
            yield
        finally:
            for (_, memory), rows in zip(self._networks, saved, strict=True):
                memory.after[sides] = rows

    def attribute(self, payment: int) -> dict[int, float]:
        """For each earlier payment of the two parties, how far it raises the log-odds on its own.

        Leaving one out would say little: in a ring, the others tell the same story.
        """
        whole = sample(self._index, np.array([payment], np.int32))
        earlier = np.unique(whole.first[whole.first != NONE] >> 1)
        around = whole.take(np.zeros(len(earlier) + 1, np.intp))
        around.first[around.first >> 1 != np.append(earlier, NONE).reshape(-1, 1, 1)] = NONE
        order = np.argsort(around.first == NONE, axis=2, kind="stable")
        second = np.take_along_axis(around.second, order.reshape(-1, 2, FIRST_HOP, 1), axis=2)
        log_odds = self._run(Neighbourhoods(around.payments, np.take_along_axis(around.first, order, axis=2), second))
        return dict(zip(earlier.tolist(), (log_odds[:-1, 0] - log_odds[-1, 0]).tolist(), strict=True))

    def _run(self, around: Neighbourhoods) -> Array:
        total: Array = 0
        inputs = shared_inputs(self._index, around)
        for session, memory in self._networks:
            total = total + session.run(None, recall(self._index, memory, around, inputs)._asdict())[0]
        return total / len(self._networks)
