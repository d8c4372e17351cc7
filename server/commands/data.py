"""Commands that take in history and learn from it."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ...core import clock
from ...core.errors import RingfenceError
from ...core.events import DEFAULT_SOURCE
from ...core.progress import say
from ..printing import print_fields, print_json, print_rows
from .options import (
    AuthorOption,
    EffortOption,
    HomeOption,
    JsonOption,
    LabelDelayOption,
    SeedOption,
    SourceOption,
    WithoutOption,
    existing_home,
    home_at,
)

if TYPE_CHECKING:
    from ...training.recipe import Recipe

app = typer.Typer()
app.add_typer(
    model := typer.Typer(no_args_is_help=True), name="model", help="List model versions, and choose the live one."
)


def _recipe(seed: int, label_delay: str, without: str, effort: float) -> "Recipe":
    from ...training.recipe import Recipe

    parts = frozenset(filter(None, map(str.strip, without.split(","))))
    return Recipe(seed, clock.parse_duration("--label-delay", label_delay), parts, effort)


@app.command()
def simulate(folder: Path, seed: SeedOption = 0, customers: int = 1200, days: int = 60) -> None:
    """Write a simulated bank as a data folder."""
    from ...sources import simulator

    simulator.write_folder(bank := simulator.simulate(seed, customers, days), folder)
    print(f"Wrote {len(bank.payments):,} simulated payments to {folder}")


@app.command("import")
def import_(
    paths: list[Path], source: SourceOption = DEFAULT_SOURCE, home: HomeOption = None, as_json: JsonOption = False
) -> None:
    """Load history from files or a data folder, whether or not the service is running."""
    from ...graph.neo4j_server import neo4j_for
    from ...sources.folder import data_files
    from ..importing import import_files
    from ..outlet import outlet_for

    files = data_files(paths)
    if (place := home_at(home)).is_demo:
        raise RingfenceError(f"{place.path} is a demo's home, which the next demo erases. Name another --home")
    with neo4j_for(place) as neo4j, outlet_for(place, neo4j) as outlet:
        summary = import_files(place, outlet, files, source)
    if as_json:
        print_json(summary)
    else:
        added = ", ".join(f"{count:,} {name}" for name, count in summary["added"].items()) or "nothing"
        print(f"Added {added}. Already known: {summary['already_known']:,}. Rejected: {summary['rejected']:,}")
    raise typer.Exit(1 if summary["rejected"] else 0)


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

    place, recipe = existing_home(home), _recipe(seed, label_delay, without, effort)
    with neo4j_for(place) as neo4j, private_ray():
        version, live = train_home(place, neo4j, recipe, author)
    (print_json if as_json else print_fields)({"version": version, "live": live, **load_model(place, version).card})
    if not live:
        say(f"To put it live: ringfence model promote {version}")


@app.command()
def backtest(
    path: Path,
    out: Annotated[Path, typer.Option(help="The folder for scores.parquet, rings.parquet and report.html.")],
    train_until: Annotated[
        str | None, typer.Option(help="By default, the time by which 70% of payments were made.")
    ] = None,
    label_delay: LabelDelayOption = "7d",
    truth: Annotated[
        Path | None, typer.Option(help="More labels, which judge the report and are never learned from.")
    ] = None,
    bank_score: Annotated[
        str | None, typer.Option(help="The column with the bank's own score, to compare with.")
    ] = None,
    policy: Annotated[Path | None, typer.Option(help="The policy file that turns scores into actions.")] = None,
    without: WithoutOption = "",
    seed: SeedOption = 0,
    effort: EffortOption = 1.0,
    home: Annotated[Path | None, typer.Option(hidden=True)] = None,
    as_json: JsonOption = False,
) -> None:
    """Train on the past, and score the rest as if live. Needs no Neo4j."""
    from ...core.intake import parse_time
    from ...engine.policies import checked_policy, read_policy
    from ...training.backtest import run_backtest

    cut = None if train_until is None else parse_time("--train-until", train_until)
    acting = policy and checked_policy(read_policy(policy))
    summary = run_backtest(path, out, cut, _recipe(seed, label_delay, without, effort), truth, bank_score, acting)
    (print_json if as_json else print_fields)(summary)


@model.command("list")
def list_models(home: HomeOption = None, as_json: JsonOption = False) -> None:
    """Show each version's card."""
    from ...engine.journal import Journal
    from ...engine.model import load_model, versions

    with Journal(place := existing_home(home)) as journal:
        live = journal.epoch().model_version
    cards = [{"version": name, "live": name == live, **load_model(place, name).card} for name in versions(place)]
    shown = ("version", "live", "last_payment", "payments", "frauds", "held_out_average_precision")
    print_rows(cards if as_json else [{name: card.get(name) for name in shown} for card in cards], as_json)


@model.command()
def promote(version: str, author: AuthorOption, home: HomeOption = None) -> None:
    """Put a version live. A running service answers from the old one until the new one is warm."""
    from ...engine.model import load_model
    from ..outlet import outlet_for

    load_model(place := existing_home(home), version)
    with outlet_for(place) as outlet:
        outlet.promote(version, author)
    print(f"{version} is live")
