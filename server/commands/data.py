"""Commands that read files of payments."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ...core.errors import RingfenceError
from ...core.events import DEFAULT_SOURCE
from ...core.progress import say
from ..printing import decision_line, print_fields, print_json
from .learning import recipe_from
from .options import (
    EffortOption,
    HomeOption,
    JsonOption,
    LabelDelayOption,
    SeedOption,
    SourceOption,
    WithoutOption,
    home_at,
)

if TYPE_CHECKING:
    pass

app = typer.Typer()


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
    summary = run_backtest(path, out, cut, recipe_from(seed, label_delay, without, effort), truth, bank_score, acting)
    (print_json if as_json else print_fields)(summary)


@app.command()
def score(
    file: Path,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Score each payment as if it came next, and keep nothing.")
    ] = False,
    subgraph: Annotated[bool, typer.Option("--subgraph", help="Include it for allowed payments too.")] = False,
    everything: Annotated[bool, typer.Option("--all", help="Print a folder's log-ins and staff sessions too.")] = False,
    source: SourceOption = DEFAULT_SOURCE,
    home: HomeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Send a file's payments or sessions through gRPC, in time order, and print one decision a line."""
    from ...core.decision import BASELINE_VERSION
    from ...core.intake import Intake
    from ...sources.folder import EventReader, Rejections
    from ..client import Client
    from ..scoring import score_events

    place, rejections = home_at(home), Rejections(say)
    with Client.for_home(place.path) as client:
        if client.status().model_version == BASELINE_VERSION:
            say("No model is trained yet: these scores come from fixed baselines")
        events = EventReader(Intake(place.cards(), source=source, live=True), rejections).in_time_order([file])
        for decision in score_events(client, events, rejections, dry_run=dry_run, include_subgraph=subgraph):
            if everything or decision.subject == "transaction" or not file.is_dir():
                print_json(decision) if as_json else print(decision_line(decision))
    raise typer.Exit(1 if rejections.count else 0)
