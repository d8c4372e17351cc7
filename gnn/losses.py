"""What the temporal GNN learns from."""

import torch
from torch import Tensor
from torch.nn import functional

from .network import TemporalGnn

_PARTY_WEIGHT = 0.2


def supervised(log_odds: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    """Targets are, as the outputs are, for the payment, its payer and its payee."""
    losses = functional.binary_cross_entropy_with_logits(log_odds, targets, reduction="none")
    return ((losses[:, 0] + _PARTY_WEIGHT * losses[:, 1:].mean(dim=1)) * weights).mean()


def temporal_contrastive(network: TemporalGnn, parties: Tensor, memory_steps: Tensor) -> Tensor:
    """InfoNCE (van den Oord et al. 2018): a payer's memory must pick out whom it pays next, among the batch."""
    payers, payees = network.remember(parties, memory_steps).unbind(dim=1)
    matches = network.expected_payee(payers) @ payees.T
    return functional.cross_entropy(matches, torch.arange(len(matches), device=matches.device))
