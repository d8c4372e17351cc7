"""Two GraphSAGE layers (Hamilton et al. 2017) over time-ordered neighbours, with TGN's memory and time encoding."""

import copy
import warnings

import torch
from torch import Tensor, nn

from ..core.networks import export_network
from . import inputs
from .memory import MESSAGE, WIDTH, GruWeights
from .scorer import ExportedNetwork

with warnings.catch_warnings(action="ignore", category=FutureWarning):  # about parts of it that are not used here
    from torch_geometric.nn import MLP, LSTMAggregation
    from torch_geometric.nn.models.tgn import TimeEncoder

HIDDEN = 32
SMALL = 16
TIME_WIDTH = 4
DROPOUT = 0.15


class OrderedNeighbours(LSTMAggregation):
    """Neighbourhoods come padded to one size, which spares the scatter and lets the layer export to ONNX."""

    def to_dense_batch(self, x: Tensor, *args: object, **kwargs: object) -> tuple[Tensor, Tensor]:
        return x, x[..., 0]


def _present(edges: Tensor) -> Tensor:
    return edges[..., :1]


class TemporalGnn(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.gru = nn.GRUCell(MESSAGE, WIDTH)
        self.time = TimeEncoder(TIME_WIDTH)
        self.second_edge = nn.Linear(inputs.BRIEF_WIDTH, SMALL)
        self.edge = nn.Linear(inputs.EDGE_WIDTH + TIME_WIDTH + SMALL, HIDDEN)
        self.role = nn.Parameter(torch.randn(2, 1, HIDDEN) / 4)
        self.neighbours = OrderedNeighbours(HIDDEN, HIDDEN)
        self.in_context = nn.Linear(2 * HIDDEN, HIDDEN)
        self.dropout = nn.Dropout(DROPOUT)
        self.link = nn.Linear(inputs.LINK_WIDTH, SMALL)
        self.party = nn.Linear(inputs.NODE_WIDTH + WIDTH + 3 * HIDDEN + SMALL, HIDDEN)
        self.party_risk = nn.Linear(HIDDEN, 1)
        self.payment_risk = MLP([2 * HIDDEN + inputs.PAYMENT_WIDTH, 2 * HIDDEN, 1], norm=None, dropout=0.1)
        self.expected_payee = nn.Linear(WIDTH, WIDTH)

    def remember(self, parties: Tensor, memory_steps: Tensor) -> Tensor:
        """Each party's last memory update, done again so that gradients reach the GRU."""
        steps = memory_steps.reshape(-1, WIDTH + MESSAGE)
        return self.gru(steps[:, WIDTH:], steps[:, :WIDTH]).reshape(-1, 2, WIDTH) * _present(parties)

    def forward(
        self, payment: Tensor, parties: Tensor, memory_steps: Tensor, edges: Tensor, second_edges: Tensor, links: Tensor
    ) -> Tensor:
        """Three log-odds for each payment: its own, its payer's and its payee's."""
        beyond = (self.second_edge(second_edges).relu() * _present(second_edges)).mean(dim=3)
        ages = self.time(edges[..., 1].reshape(-1)).reshape(-1, 2, inputs.FIRST_HOP, TIME_WIDTH)
        messages = (self.edge(torch.cat([edges, ages, beyond], dim=-1)) + self.role).relu() * _present(edges)
        in_order = self.neighbours.forward(messages.reshape(-1, inputs.FIRST_HOP, HIDDEN)).reshape(-1, 2, HIDDEN)
        shared = (self.link(links).relu() * _present(links)).mean(dim=2)
        usual = messages.mean(dim=2)
        # Each edge is seen again beside the party's usual one, so that the one that stands out is not averaged away.
        beside_usual = self.in_context(torch.cat([messages, usual.unsqueeze(2).expand_as(messages)], dim=-1))
        striking = (beside_usual.relu() * _present(edges)).amax(dim=2)
        gathered = [parties, self.remember(parties, memory_steps), in_order, usual, striking, shared]
        embedded = self.party(self.dropout(torch.cat(gathered, dim=-1))).relu()
        risk = self.payment_risk(torch.cat([embedded.reshape(-1, 2 * HIDDEN), payment], dim=-1))
        return torch.cat([risk, self.party_risk(embedded).reshape(-1, 2)], dim=-1)

    def gru_weights(self) -> GruWeights:
        parts = self.gru.weight_ih.T, self.gru.weight_hh.T, self.gru.bias_ih, self.gru.bias_hh
        return GruWeights(*(part.detach().cpu().numpy().copy() for part in parts))

    def export(self) -> ExportedNetwork:
        onnx = export_network(copy.deepcopy(self), inputs.blank_inputs(2)._asdict(), ["log_odds"])
        return ExportedNetwork(onnx, self.gru_weights())
