"""Fits one temporal GNN to the payments of an index."""

import math
from dataclasses import dataclass

import numpy as np
import torch

from ..core.tables import Array
from ..graph.index import LiveIndex
from . import losses
from .inputs import build_inputs
from .memory import Memory
from .network import TemporalGnn
from .sampling import Neighbourhoods
from .scorer import ExportedNetwork

EPOCHS = 12
BATCH = 256
GENUINE_PER_FRAUD = 8
FEWEST_PER_EPOCH = 8_192
MOST_PER_EPOCH = 24_576
LEARNING_RATE = 6e-3
WEIGHT_DECAY = 0.05
CONTRASTIVE_WEIGHT = 0.02


@dataclass(frozen=True)
class Lesson:
    around: Neighbourhoods
    targets: Array  # [n, 3]: the payment, its payer, its payee
    weights: Array
    represents: Array  # how many payments each row stands for

    def take(self, rows: Array) -> "Lesson":
        return Lesson(self.around.take(rows), self.targets[rows], self.weights[rows], self.represents[rows])


def fit_network(index: LiveIndex, lesson: Lesson, seed: int, effort: float = 1.0) -> ExportedNetwork:
    """Each epoch draws fresh genuine payments. The outputs are shifted back to the true base rate at the end."""
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    torch.manual_seed(seed)
    random, network = np.random.default_rng(seed), TemporalGnn().to(device)
    fraud, genuine = (np.flatnonzero(lesson.targets[:, 0] == value) for value in (1, 0))
    fraud_count = min(len(fraud), MOST_PER_EPOCH // (GENUINE_PER_FRAUD + 1))
    genuine_count = min(len(genuine), max(GENUINE_PER_FRAUD * fraud_count, FEWEST_PER_EPOCH))
    epochs, batches = max(round(EPOCHS * effort), 1), math.ceil((fraud_count + genuine_count) / BATCH)
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=WEIGHT_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, LEARNING_RATE, total_steps=max(epochs * batches, 10))
    weights = lesson.weights / lesson.weights[genuine].mean()
    for _ in range(epochs):
        memory = Memory(index, network.gru_weights())
        drawn = [
            random.choice(rows, count, replace=False)
            for rows, count in ((fraud, fraud_count), (genuine, genuine_count))
        ]
        for rows in np.array_split(random.permutation(np.concatenate(drawn)), batches):
            arrays = (*build_inputs(index, memory, lesson.around.take(rows)), lesson.targets[rows], weights[rows])
            *tensors, targets, row_weights = (torch.from_numpy(array).to(device, torch.float32) for array in arrays)
            loss = losses.supervised(network(*tensors), targets, row_weights)
            loss += CONTRASTIVE_WEIGHT * losses.temporal_contrastive(network, tensors[1], tensors[2])
            optimizer.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            optimizer.step()
            schedule.step()
    oversampling = math.log(fraud_count / len(fraud) * lesson.represents[genuine].sum() / genuine_count)
    with torch.no_grad():
        for layer in (network.party_risk, network.payment_risk.lins[-1]):
            layer.get_parameter("bias").sub_(oversampling)
    return network.export()
