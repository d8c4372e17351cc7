"""Trains several homes together. All that touches a home runs in its site's actor."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from ..core.errors import InvalidInput
from ..core.home import Home
from ..core.progress import say
from ..core.teams import Team
from ..engine.cluster import on_cluster
from ..engine.model import save_model
from ..graph.neo4j_server import Neo4jAddress, neo4j_for
from ..training.federation import Terms, federate
from ..training.recipe import Recipe
from ..training.trainer import fit_history
from .commands.options import existing_home
from .modelling import train_home


def _train_site(path: Path, recipe: Recipe, terms: Terms, author: str, team: Team) -> dict[str, Any]:
    def train(home: Home, neo4j: Neo4jAddress, through: int, recipe: Recipe, _: object) -> str:
        # Progress tells of counts and columns, so it is not passed on.
        model = fit_history(home, neo4j, through, recipe, lambda _: None, team)
        return save_model(home, replace(model, card={**model.card, "federation": terms.summary()}))

    with neo4j_for(home := existing_home(path)) as neo4j:
        version, live = train_home(home, neo4j, recipe, author, train)
    return {"version": version, "live": live}


def _node_named(name: str) -> str:
    import ray

    for node in ray.nodes():
        if node["Alive"] and name in (node["NodeID"], node["NodeManagerAddress"], node["NodeManagerHostname"]):
            return node["NodeID"]
    raise InvalidInput("--site", f"names the node {name!r}, which the Ray cluster does not have")


def site_places(sites: list[str]) -> dict[str, tuple[str, Path]]:
    """Each site is DIR, or on a cluster NODE:DIR. A home on this machine has no node."""
    places = {}
    for site in sites:
        node, remote, path = site.partition(":/")
        elsewhere = remote and on_cluster() and "/" not in node
        places[site] = (node, Path("/", path)) if elsewhere else ("", existing_home(Path(site)).path.resolve())
    if len(set(places.values())) < len(sites):
        raise InvalidInput("--site", "names one home twice")
    return places


def train_sites(places: dict[str, tuple[str, Path]], recipe: Recipe, terms: Terms, author: str) -> dict[str, Any]:
    """Returns each site's new version, and whether it went live. Ray must be running."""
    works = {site: partial(_train_site, path, recipe, terms, author) for site, (_, path) in places.items()}
    return federate(works, terms, say, {site: _node_named(node) for site, (node, _) in places.items() if node})
