"""Trains a home's next model."""

from collections.abc import Callable

from ..core.decision import BASELINE_VERSION
from ..core.home import Home
from ..core.progress import say
from ..engine.journal import Journal
from ..graph.neo4j_server import Neo4jLease
from ..training.recipe import Recipe
from ..training.trainer import train_on_ray
from .outlet import outlet_for


def train_home(
    home: Home, neo4j: Neo4jLease, recipe: Recipe, author: str, train: Callable[..., str] = train_on_ray
) -> tuple[str, bool]:
    """Returns the version, and whether it went live. The home is not held meanwhile: a service may start."""
    with outlet_for(home, neo4j) as outlet:
        outlet.rebuild()
        through = outlet.wait_for_graph()
    version = train(home, neo4j.address(), through, recipe, say)
    with outlet_for(home, neo4j) as outlet, Journal(home) as journal:
        if first := journal.epoch().model_version == BASELINE_VERSION:
            outlet.promote(version, author)
            outlet.wait_for_graph()
    return version, first
