"""Data-parallel training on Ray Train: the workers split each batch, and average their gradients.

They do that through a Ray actor, under the cluster's token. PyTorch's own process group would listen on every
interface with no authentication, and ask the name server about its peers.
"""

import asyncio
import pickle
import tempfile
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import ray

from ..core.errors import RingfenceError
from ..core.priority import SPARE, take_rank
from ..core.tables import Array
from ..core.teams import Combiner, Team, assign, flattened
from ..engine.cluster import live_nodes, own_node, start_actor, stop_actor

if TYPE_CHECKING:
    from torch import Tensor

MOST_USUAL_WORKERS = 4  # a batch is too small to split further


class Averager:
    def __init__(self, workers: int) -> None:
        self._parts, self._all_here, self._nodes = [np.zeros(0)] * workers, asyncio.Barrier(workers), set[str]()
        self._mean = np.zeros(0)

    async def mean(self, rank: int, part: Array) -> Array:
        self._parts[rank] = part
        if await self._all_here.wait() == 0:
            self._mean = np.mean(self._parts, axis=0)
        await self._all_here.wait()
        return self._mean

    async def join(self, node: str) -> None:
        self._nodes.add(node)

    async def nodes(self) -> int:
        return len(self._nodes)


class _Worker(Team, Combiner):
    """Every worker draws the same batches from the same seed, so together they take the step that one would take."""

    def __init__(self, averager: Any, rank: int, count: int) -> None:
        self._averager, self._rank, self._count = averager, rank, count

    def combiner(self, name: str) -> Combiner:
        return self

    def own_share(self, batch: Array) -> Array:
        return batch[self._rank :: self._count]

    def combine_gradients(self, gradients: Sequence[Tensor]) -> None:
        assign(gradients, ray.get(self._averager.mean.remote(self._rank, flattened(gradients))))


def _work(config: dict[str, Any]) -> Any:
    from ray.train import get_context

    take_rank(SPARE)  # a service on the same node comes first
    ray.get(config["averager"].join.remote(own_node()))
    worker = _Worker(config["averager"], get_context().get_world_rank(), get_context().get_world_size())
    return pickle.loads(ray.get(config["work"]))(worker)


class Workers(Team):
    """Ray must be running."""

    def __init__(self, count: int, say: Callable[[str], None]) -> None:
        self._count, self._say, self.nodes_used = count, say, 0

    def spread[Result](self, work: Callable[[Team], Result]) -> Result:
        from ray.cloudpickle import dumps  # pyright: ignore[reportAttributeAccessIssue]
        from ray.train import RunConfig, ScalingConfig, TrainingFailedError
        from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer

        averager = start_actor(Averager, self._count)
        # As bytes, since Ray would hand arrays over read-only, and each kernel would be compiled anew for that.
        config = {"work": ray.put(dumps(work)), "averager": averager}
        # A sliver of a processor each, so that training never waits for a busy cluster, yet is spread over its nodes.
        scaling = ScalingConfig(
            num_workers=self._count, resources_per_worker={"CPU": 0.01}, placement_strategy="SPREAD"
        )
        try:
            with tempfile.TemporaryDirectory(prefix="ringfence-") as folder:
                result: Any = DataParallelTrainer(
                    _work, train_loop_config=config, scaling_config=scaling, run_config=RunConfig(storage_path=folder)
                ).fit()
            self.nodes_used = ray.get(averager.nodes.remote())
        except TrainingFailedError as error:
            raise RingfenceError(f"A training worker failed, and no model was stored. {error}") from None
        finally:
            stop_actor(averager)
        self._say(f"Ray Train ran {self._count} workers on {self.nodes_used} nodes")
        return result.return_value


def cluster_team(workers: int, say: Callable[[str], None]) -> Team:
    """With no number of `workers`, one on each node."""
    return Workers(workers or min(len(live_nodes()), MOST_USUAL_WORKERS), say)
