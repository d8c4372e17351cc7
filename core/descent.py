"""The one training loop of the networks that score."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn

from .teams import Combiner

_SHORTEST_SCHEDULE, _FEWEST_STEPS = 10, 20


class Pace(NamedTuple):
    rate: float
    weight_decay: float
    warm_up: float  # the share of the steps in which the rate rises


def descend(network: nn.Module, next_loss: Callable[[], Tensor], steps: int, pace: Pace, combiner: Combiner) -> None:
    """A layer named `own` is a site's alone."""
    torch.set_num_threads(1)  # so small a network gains little from more, and its result would depend on the machine
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=pace.weight_decay, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, pace.rate, total_steps=max(steps, _SHORTEST_SCHEDULE), pct_start=pace.warm_up
    )
    shared = [weights for name, weights in network.named_parameters() if not name.startswith("own.")]
    combiner.combine_weights(shared, 0, steps)
    for done in range(1, steps + 1):
        optimizer.zero_grad()
        next_loss().backward()
        combiner.combine_gradients([weights.grad for weights in network.parameters() if weights.grad is not None])
        nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimizer.step()
        schedule.step()
        combiner.combine_weights(shared, done, steps)


def optimise(network: nn.Module, next_loss: Callable[[], Tensor], steps: int, rate: float, combiner: Combiner) -> None:
    """At the pace that suits the behaviour models."""
    descend(network, next_loss, max(steps, _FEWEST_STEPS), Pace(rate, weight_decay=0.02, warm_up=0.15), combiner)
