"""The command that trains a model."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

from ...core import clock
from ...core.errors import InvalidInput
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

HardenOption = Annotated[bool, typer.Option("--harden", help="Teach payment scores evasive rings too, at a cost.")]


def recipe_from(seed: int, label_delay: str, without: str, effort: float, harden: bool = False) -> Recipe:
    from ...training.recipe import Recipe

    parts = frozenset(filter(None, map(str.strip, without.split(","))))
    return Recipe(seed, clock.parse_duration("--label-delay", label_delay), parts, effort, harden)


def _train_federated(
    sites: list[str], recipe: Recipe, epsilon: float | None, delta: float, author: str, as_json: bool
) -> None:
    from ...engine.cluster import private_ray
    from ...training.federation import Terms
    from ..federating import site_places, train_sites

    terms, places = Terms(len(sites), recipe.effort, epsilon, delta), site_places(sites)
    with private_ray():
        models = train_sites(places, recipe, terms, author)
    if as_json:
        return print_json({**terms.summary(), "models": models})
    print_fields(terms.summary())
    for site, model in models.items():
        print(f"{site}: {model['version']}, {'live' if model['live'] else 'stored, and not yet promoted'}")


@app.command()
def train(
    author: AuthorOption,
    seed: SeedOption = 0,
    label_delay: LabelDelayOption = "7d",
    without: WithoutOption = "",
    effort: EffortOption = 1.0,
    harden: HardenOption = False,
    workers: Annotated[
        int | None, typer.Option(min=1, max=16, show_default="one a node, up to 4", help="On a Ray cluster.")
    ] = None,
    federated: Annotated[bool, typer.Option("--federated", help="Train the networks across several homes.")] = False,
    site: Annotated[
        list[str] | None, typer.Option(help="With --federated: a home. Give it for each.", metavar="[NODE:]DIR")
    ] = None,
    epsilon: Annotated[float | None, typer.Option(help="With --federated: add noise for this privacy loss.")] = None,
    delta: Annotated[float, typer.Option(help="With --epsilon: the chance that its bound fails.")] = 1e-6,
    home: HomeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Train on the graph's history and store a model version. The first one goes live."""
    from ...engine.cluster import on_cluster, private_ray

    recipe = replace(recipe_from(seed, label_delay, without, effort, harden), workers=workers or 0)
    if workers and (federated or not on_cluster()):
        raise InvalidInput("--workers", "needs a Ray cluster in RAY_ADDRESS, and no --federated")
    if federated:
        return _train_federated(site or [], recipe, epsilon, delta, author, as_json)
    if site or epsilon is not None:
        raise InvalidInput("--site" if site else "--epsilon", "needs --federated")
    from ...engine.model import load_model
    from ...graph.neo4j_server import neo4j_for
    from ..modelling import train_home

    place = existing_home(home)
    with neo4j_for(place) as neo4j, private_ray():
        version, live = train_home(place, neo4j, recipe, author)
    (print_json if as_json else print_fields)({"version": version, "live": live, **load_model(place, version).card})
    if not live:
        say(f"To put it live: ringfence model promote {version}")
