"""Fits one temporal GNN to the payments of an index."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from scipy.special import expit

from ..core.descent import Pace, descend
from ..core.tables import Array
from ..core.teams import ALONE, Team
from ..graph.index import LiveIndex
from . import losses
from .inputs import build_inputs
from .memory import Memory
from .network import TemporalGnn
from .sampling import Neighbourhoods
from .scorer import ExportedNetwork, GnnScorer

EPOCHS = 20
BATCH = 256
GENUINE_PER_FRAUD = 8
FEWEST_PER_EPOCH = 8_192
MOST_PER_EPOCH = 24_576
PACE = Pace(rate=1.2e-2, weight_decay=0.05, warm_up=0.3)
CONTRASTIVE_WEIGHT = 0.02
_MEMORY_UPDATES_PER_EPOCH = 250_000  # payments; a longer history is replayed every few epochs


@dataclass(frozen=True)
class Lesson:
    around: Neighbourhoods
    targets: Array  # [n, 3]: the payment, its payer, its payee
    weights: Array
    represents: Array  # how many payments each row stands for

    def take(self, rows: Array) -> Lesson:
        return Lesson(self.around.take(rows), self.targets[rows], self.weights[rows], self.represents[rows])


def _drawing_odds(index: LiveIndex, network: TemporalGnn, payments: Array) -> Array:
    """Genuine payments that look like fraud teach the most. The odds have a mean of one."""
    difficulty = np.sqrt(expit(GnnScorer(index, [network.export()]).measure(payments)[:, 0].astype(float)))
    return (difficulty / difficulty.mean() + 0.1) / 1.1


def fit_network(
    index: LiveIndex, lesson: Lesson, seed: int, effort: float = 1.0, team: Team = ALONE, name: str = "gnn"
) -> ExportedNetwork:
    """Each epoch draws fresh genuine payments. The outputs are shifted back to the true base rate at the end."""
    device, combiner = torch.device("cuda" if torch.cuda.is_available() else "cpu"), team.combiner(name)
    torch.manual_seed(seed)
    random, network = np.random.default_rng(seed), TemporalGnn().to(device)
    fraud, genuine = (np.flatnonzero(lesson.targets[:, 0] == value) for value in (1, 0))
    fraud_count = min(len(fraud), MOST_PER_EPOCH // (GENUINE_PER_FRAUD + 1))
    genuine_count = min(len(genuine), max(GENUINE_PER_FRAUD * fraud_count, FEWEST_PER_EPOCH))
    epochs, batches = max(round(EPOCHS * effort), 1), math.ceil((fraud_count + genuine_count) / BATCH)
    weights, odds = lesson.weights / lesson.weights[genuine].mean(), np.ones(len(lesson.weights))
    memory_life = math.ceil(index.payment_count / _MEMORY_UPDATES_PER_EPOCH)

    def loss_of(rows: Array, memory: Memory) -> torch.Tensor:
        arrays = (
            *build_inputs(index, memory, lesson.around.take(rows)),
            lesson.targets[rows],
            weights[rows] / odds[rows],
        )
        *tensors, targets, row_weights = (torch.from_numpy(array).to(device, torch.float32) for array in arrays)
        loss = losses.supervised(network(*tensors), targets, row_weights)
        return loss + CONTRASTIVE_WEIGHT * losses.temporal_contrastive(network, tensors[1], tensors[2])

    def every_loss() -> Iterator[torch.Tensor]:
        memory = Memory(index, network.gru_weights())
        for epoch in range(epochs):
            if epoch and (epochs - 1 - epoch) % memory_life == 0:
                memory = Memory(index, network.gru_weights())
            if epoch >= 2 and epoch in (2, epochs // 2):
                odds[genuine] = _drawing_odds(index, network, lesson.around.payments[genuine])
            drawn = (
                random.choice(fraud, fraud_count, False),
                random.choice(genuine, genuine_count, p=odds[genuine] / len(genuine)),
            )
            for rows in np.array_split(random.permutation(np.concatenate(drawn)), batches):
                yield loss_of(combiner.own_share(rows), memory)

    descend(network, every_loss().__next__, epochs * batches, PACE, combiner)
    oversampling = math.log(fraud_count / len(fraud) * lesson.represents[genuine].sum() / genuine_count)
    with torch.no_grad():
        for layer in (network.party_risk, network.payment_risk.lins[-1]):
            layer.get_parameter("bias").sub_(oversampling)
    return network.export()
