"""Training as a Ray actor, on the history in Neo4j."""

import queue
from collections.abc import Callable

import numpy as np

from ..core import clock
from ..core.errors import RingfenceError
from ..core.events import Event, Payment, Rebuild
from ..core.home import Home
from ..core.priority import SPARE
from ..core.rows import INDICATOR, LIST_EDIT, OTHER, in_replay_order, to_rows
from ..core.tables import Array
from ..core.teams import ALONE, Team
from ..engine.cluster import on_cluster, start_actor
from ..engine.journal import outlived
from ..engine.model import Model, save_model
from ..graph.neo4j_server import Neo4jAddress
from ..graph.store import Store
from .cards import with_channel_names
from .recipe import Recipe


def read_history(store: Store, through: int) -> tuple[Array, set[str]]:
    """In the order in which the live engine has it, with the names of the payments' attributes."""
    rebuilt_through, since, lasting, attributes = 0, 0, list[int](), set[str]()

    def noting(entry: tuple[int, Event]) -> tuple[int, Event]:
        nonlocal rebuilt_through, since
        seq, event = entry
        if isinstance(event, Rebuild):
            rebuilt_through, since = event.through, max(since, event.since)
        elif isinstance(event, Payment):
            attributes.update(event.attributes)
        if not outlived(event, event.time + 1):
            lasting.append(seq)
        return entry

    rows = to_rows(map(noting, store.history(through)))
    expired = (rows["seq"] <= rebuilt_through) & (rows["time"] < since) & ~np.isin(rows["seq"], lasting)
    return in_replay_order(rows[(rows["kind"] != OTHER) & ~expired], rebuilt_through), attributes


def fit_history(
    home: Home, neo4j: Neo4jAddress, through: int, recipe: Recipe, say: Callable[[str], None], team: Team
) -> Model:
    from .fit import fit_model

    say("Reading history from Neo4j")
    with Store(neo4j) as store:
        rows, attributes = read_history(store, through)
    until = min(int(rows["time"][~np.isin(rows["kind"], (INDICATOR, LIST_EDIT))].max(initial=0)), clock.now())
    return with_channel_names(home, rows, fit_model(rows, until, recipe, say, attributes, team))


class Trainer:
    def __init__(self) -> None:
        self._news: queue.SimpleQueue[str | None] = queue.SimpleQueue()

    def train(self, home: Home, neo4j: Neo4jAddress, through: int, recipe: Recipe, clustered: bool) -> str:
        try:
            from .parallel import cluster_team

            team = cluster_team(recipe.workers, self._news.put) if clustered else ALONE
            return save_model(home, fit_history(home, neo4j, through, recipe, self._news.put, team))
        finally:
            self._news.put(None)

    def news(self) -> str | None:
        return self._news.get()


def train_on_ray(home: Home, neo4j: Neo4jAddress, through: int, recipe: Recipe, say: Callable[[str], None]) -> str:
    """Returns the new model's version. Ray must be running."""
    import ray

    trainer = start_actor(Trainer, rank=SPARE, max_concurrency=2)
    version = trainer.train.remote(home, neo4j, through, recipe, on_cluster())
    try:
        while news := ray.get(trainer.news.remote()):
            say(str(news))
        return str(ray.get(version))
    except RingfenceError as error:
        raise RingfenceError(str(getattr(error, "cause", error))) from None
    except ray.exceptions.ActorDiedError:  # pyright: ignore[reportAttributeAccessIssue]
        raise RingfenceError("The training process died. The usual cause is too little memory") from None
