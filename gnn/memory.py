"""Node memory, as in TGN (Rossi et al. 2020): a GRU that every payment updates for both its parties."""

import math
from typing import NamedTuple

import numpy as np

from ..core.clock import HOUR
from ..core.jit import kernel
from ..core.tables import NONE, Array, grown
from ..graph.index import LiveIndex
from ..graph.layout import Graph

WIDTH = 16
MESSAGE = WIDTH + 6
STEP = WIDTH + MESSAGE  # the GRU's input: the node's memory, then the message


class GruWeights(NamedTuple):
    """Those of `torch.nn.GRUCell`, transposed."""

    from_message: Array
    from_memory: Array
    message_bias: Array
    memory_bias: Array


@kernel
def log_gap(micros: int) -> float:
    return math.log1p(max(micros, 0) / HOUR) / 4


@kernel
def log_amount(amount: float) -> float:
    return math.log1p(amount) / 2 - 2 if amount >= 0 else 0.0


@kernel
def write_step(graph: Graph, memory: Array, side: int, out: Array) -> None:
    """What the GRU took in to make the memory that this side left behind."""
    payment = graph.payments[side >> 1]
    own, other = graph.payment_chains[side].previous, graph.payment_chains[side ^ 1].previous
    for cell in range(WIDTH):
        out[cell] = 0 if own == NONE else memory[own, cell]
        out[WIDTH + cell] = 0 if other == NONE else memory[other, cell]
    at = 2 * WIDTH
    out[at], out[at + 1] = 2 * (side & 1) - 1, log_amount(payment.amount)
    out[at + 2], out[at + 3] = payment.paid_before == 0, payment.paid_back > 0
    out[at + 4] = 2.5 if own == NONE else log_gap(payment.time - graph.sides[own].clock)
    out[at + 5] = math.log(graph.payment_chains[side ^ 1].depth) / 3


@kernel
def _sigmoid(x: float) -> float:
    return np.float32(1) / (np.float32(1) + np.exp(-x))


@kernel
def _affine(x: Array, weights: Array, bias: Array, out: Array) -> None:
    for gate in range(3 * WIDTH):
        out[gate] = bias[gate]
    for cell in range(len(x)):
        value = x[cell]
        for gate in range(3 * WIDTH):
            out[gate] += value * weights[cell, gate]


@kernel
def _advance(graph: Graph, gru: GruWeights, memory: Array, sides: Array, step: Array, gates: Array) -> None:
    heard, held = gates[0], gates[1]
    for side in sides:
        write_step(graph, memory, side, step)
        _affine(step[WIDTH:], gru.from_message, gru.message_bias, heard)
        _affine(step[:WIDTH], gru.from_memory, gru.memory_bias, held)
        for cell in range(WIDTH):
            reset = _sigmoid(heard[cell] + held[cell])
            keep = _sigmoid(heard[WIDTH + cell] + held[WIDTH + cell])
            new = 2 * _sigmoid(np.float32(2) * (heard[2 * WIDTH + cell] + reset * held[2 * WIDTH + cell])) - 1
            memory[side, cell] = new + keep * (step[cell] - new)


class Memory:
    """Keeps the memory after every side, so that it can be read as of any payment."""

    def __init__(self, index: LiveIndex, weights: GruWeights) -> None:
        self._index, self._weights, self._done = index, weights, 0
        self._scratch = np.zeros(STEP, np.float32), np.zeros((2, 3 * WIDTH), np.float32)
        self.after = np.zeros((0, WIDTH), np.float32)
        self.catch_up()

    def catch_up(self) -> None:
        sides = 2 * self._index.payment_count
        self.after = grown(self.after, sides)
        self.recompute(np.arange(self._done, sides, dtype=np.int32))
        self._done = sides

    def recompute(self, sides: Array) -> None:
        _advance(self._index.graph, self._weights, self.after, sides, *self._scratch)
