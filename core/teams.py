"""Who a network is trained with. Plain, data-parallel and federated training differ in these two classes alone."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from .tables import Array

if TYPE_CHECKING:
    from torch import Tensor


def flattened(tensors: Sequence[Tensor]) -> Array:
    return np.concatenate([tensor.detach().cpu().numpy().ravel() for tensor in tensors])


def assign(tensors: Sequence[Tensor], flat: Array) -> None:
    ends = np.cumsum([tensor.numel() for tensor in tensors])
    for tensor, values in zip(tensors, np.split(flat, ends[:-1]), strict=True):
        tensor.data.copy_(tensor.new_tensor(values).view_as(tensor))


class Combiner:
    """Joins one network's updates with those of others. This one trains alone."""

    sites = 1  # whose data the network learns from

    def own_share(self, batch: Array) -> Array:
        return batch

    def combine_gradients(self, gradients: Sequence[Tensor]) -> None:
        pass

    def combine_weights(self, shared: Sequence[Tensor], done: int, steps: int) -> None:
        """Called before the first step, and after each."""


class Team:
    """This one is a single process."""

    federated = False

    def combiner(self, name: str) -> Combiner:
        return Combiner()

    def spread[Result](self, work: Callable[[Team], Result]) -> Result:
        """Runs work that several workers could share, each taking its own share of every batch."""
        return work(self)


ALONE = Team()
