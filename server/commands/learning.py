"""The command that trains a model."""

from typing import TYPE_CHECKING

import typer

from ...core import clock
from ...core.progress import say
from ..printing import print_fields, print_json
from .options import (
    AuthorOption,
    EffortOption,
    HomeOption,
    JsonOption,
    LabelDelayOption,
    SeedOption,
    WithoutOption,
    existing_home,
)

if TYPE_CHECKING:
    from ...training.recipe import Recipe

app = typer.Typer()


def recipe_from(seed: int, label_delay: str, without: str, effort: float) -> "Recipe":
    from ...training.recipe import Recipe

    parts = frozenset(filter(None, map(str.strip, without.split(","))))
    return Recipe(seed, clock.parse_duration("--label-delay", label_delay), parts, effort)


@app.command()
def train(
    author: AuthorOption,
    seed: SeedOption = 0,
    label_delay: LabelDelayOption = "7d",
    without: WithoutOption = "",
    effort: EffortOption = 1.0,
    home: HomeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Train on the graph's history and store a model version. The first one goes live."""
    from ...engine.cluster import private_ray
    from ...engine.model import load_model
    from ...graph.neo4j_server import neo4j_for
    from ..modelling import train_home

    place, recipe = existing_home(home), recipe_from(seed, label_delay, without, effort)
    with neo4j_for(place) as neo4j, private_ray():
        version, live = train_home(place, neo4j, recipe, author)
    (print_json if as_json else print_fields)({"version": version, "live": live, **load_model(place, version).card})
    if not live:
        say(f"To put it live: ringfence model promote {version}")
