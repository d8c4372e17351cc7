"""PyG's TGN with the modules and sizes of its own example, and a head that judges fraud in place of links."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn
from torch_geometric.nn import TGNMemory, TransformerConv
from torch_geometric.nn.models.tgn import IdentityMessage, LastAggregator, LastNeighborLoader

WIDTH, NEIGHBOURS, BATCH, RATE = 100, 10, 200, 1e-4


class StockTgn(nn.Module):
    def __init__(self, ends: np.ndarray, seconds: np.ndarray, amounts: np.ndarray, fraud: np.ndarray) -> None:
        super().__init__()
        self.ends, self.seconds = torch.tensor(ends).long(), torch.tensor(seconds - seconds[0]).long()
        self.messages, self.fraud = (
            torch.tensor(np.log1p(amounts) / 2 - 2).float()[:, None],
            torch.tensor(fraud).float(),
        )
        nodes = int(ends.max()) + 1
        self.memory = TGNMemory(nodes, 1, WIDTH, WIDTH, IdentityMessage(1, WIDTH, WIDTH), LastAggregator())
        self.attention = TransformerConv(WIDTH, WIDTH // 2, heads=2, dropout=0.1, edge_dim=1 + WIDTH)
        self.judge = nn.Sequential(nn.Linear(2 * WIDTH + 1, WIDTH), nn.ReLU(), nn.Linear(WIDTH, 1))
        self.neighbours, self.places = LastNeighborLoader(nodes, NEIGHBOURS), torch.empty(nodes, dtype=torch.long)
        self.optimizer = torch.optim.Adam(self.parameters(), RATE)

    def _replay(self, start: int, stop: int) -> Iterator[tuple[slice, Tensor]]:
        for first in range(start, stop, BATCH):
            ends = self.ends[batch := slice(first, min(first + BATCH, stop))]
            nodes, edges, earlier = self.neighbours(ends.unique())
            self.places[nodes] = torch.arange(len(nodes))
            states, updated = self.memory(nodes)
            ages = self.memory.time_enc((updated[edges[0]] - self.seconds[earlier]).float())
            states = self.attention(states, edges, torch.cat([ages, self.messages[earlier]], dim=1))
            log_odds = self.judge(torch.cat([states[self.places[ends]].flatten(1), self.messages[batch]], dim=1))
            self.memory.update_state(*ends.T, self.seconds[batch], self.messages[batch])
            self.neighbours.insert(*ends.T)
            yield batch, log_odds[:, 0]
            self.memory.detach()

    def learn_once(self, stop: int) -> None:
        self.train()
        self.memory.reset_state()
        self.neighbours.reset_state()
        for batch, log_odds in self._replay(0, stop):
            self.optimizer.zero_grad()
            nn.functional.binary_cross_entropy_with_logits(log_odds, self.fraud[batch]).backward()
            self.optimizer.step()

    @torch.no_grad()
    def go_on_from(self, start: int) -> np.ndarray:
        self.eval()
        return torch.cat([log_odds for _, log_odds in self._replay(start, len(self.ends))]).numpy()
