"""An LSTM autoencoder with attention (Malhotra et al. 2016; Bahdanau et al. 2015), and its training."""

import numpy as np
import torch
from torch import Tensor, nn

from ..core.networks import export_network
from ..core.tables import Array

_FURTHEST = 6.0  # spreads


def _weights(*shape: int) -> nn.Parameter:
    return nn.Parameter(torch.randn(shape) / shape[-2] ** 0.5)


class Autoencoder(nn.Module):
    """Takes [sequence, step, feature], with NaN for what is missing. Each step has its own way in and out."""

    centre: Tensor
    spread: Tensor

    def __init__(self, sample: Array, hidden: int, code: int, seed: int) -> None:
        super().__init__()
        torch.manual_seed(seed)
        (_, steps, width), known = sample.shape, np.ma.masked_invalid(sample)
        self.register_buffer("centre", torch.tensor(known.mean(axis=0).filled(0), dtype=torch.float32))
        self.register_buffer("spread", torch.tensor(known.std(axis=0).filled(1) + 0.01, dtype=torch.float32))
        self.inward, self.outward = _weights(steps, 2 * width, hidden), _weights(steps, hidden, width)
        self.cue = _weights(steps, hidden)
        self.encoder, self.decoder = nn.LSTM(hidden, hidden), nn.LSTM(hidden, hidden)
        self.attend, self.squeeze = nn.Linear(hidden, 1), nn.Linear(3 * hidden, code)
        self.expand = nn.Linear(code, hidden)

    def forward(self, steps: Tensor) -> tuple[Tensor, Tensor]:
        """Each sequence's code, and how far each of its values is from its reconstruction."""
        scaled = ((steps - self.centre) / self.spread).transpose(0, 1)
        present = ~scaled.isnan()
        scaled = torch.where(present, scaled, 0.0).clamp(-_FURTHEST, _FURTHEST)
        inputs = (torch.cat([scaled, present.float()], dim=2) @ self.inward).relu()
        states = self.encoder(inputs)[0]
        attended = (self.attend(states).softmax(0) * states).sum(0)
        code = self.squeeze(torch.cat([attended, states[-1], inputs.mean(0)], dim=1))
        rebuilt = self.decoder(self.expand(code) + self.cue.unsqueeze(1))[0] @ self.outward
        return code, ((rebuilt - scaled).abs() * present).transpose(0, 1)

    def export(self) -> bytes:
        return export_network(self, {"steps": torch.zeros(2, *self.centre.shape)}, ["code", "errors"])
