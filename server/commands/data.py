"""Commands that read files of payments."""

from pathlib import Path
from typing import Annotated

import typer

from ...core import clock
from ...core.errors import RingfenceError
from ...core.events import DEFAULT_SOURCE
from ...core.progress import say
from ...core.words import counted
from ...sources.mapping import Mapping
from ..printing import decision_line, print_fields, print_json
from .file_options import with_file_options
from .learning import HardenOption, recipe_from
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

app = typer.Typer()
ColumnDelayOption = Annotated[
    str, typer.Option("--label-delay", help="How long after its payment a label in a column became known.")
]


@app.command()
def simulate(
    folder: Path,
    seed: SeedOption = 0,
    customers: int = 1200,
    days: int = 60,
    evasion: Annotated[float, typer.Option(min=0, max=1, help="The share of gangs that adapt.")] = 0,
) -> None:
    """Write a simulated bank as a data folder."""
    from ...sources import simulator

    bank = simulator.simulate(seed, customers, days, evasion=simulator.Evasion(evasion) if evasion else None)
    simulator.write_folder(bank, folder)
    print(f"Wrote {len(bank.payments):,} simulated payments to {folder}")


@app.command("import")
@with_file_options
def import_(
    mapping: Mapping,
    paths: Annotated[list[Path] | None, typer.Argument()] = None,
    undo: Annotated[
        bool, typer.Option("--undo", help="Take back the import of these files, or else the latest import.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show how the files are read, and store nothing.")] = False,
    label_delay: ColumnDelayOption = "7d",
    source: SourceOption = DEFAULT_SOURCE,
    home: HomeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Load history from files or a data folder, whether or not the service is running."""
    if undo and dry_run:
        raise RingfenceError("--undo has no --dry-run")
    if undo:
        from .custody import undo_import

        return undo_import(paths or [], home, as_json)
    from ...graph.neo4j_server import neo4j_for
    from ...sources.folder import data_files
    from ..importing import import_files, try_files
    from ..outlet import outlet_for

    if not paths:
        raise RingfenceError("Name the files, or the data folder, to import")
    data_files(paths)  # a mistyped path need not wait for Neo4j
    delay = clock.parse_duration("--label-delay", label_delay)
    if dry_run:
        summary = try_files(home_at(home), paths, source, mapping, delay)
    elif (place := home_at(home)).is_demo:
        raise RingfenceError(f"{place.path} is a demo's home, which the next demo erases. Name another --home")
    else:
        with neo4j_for(place) as neo4j, outlet_for(place, neo4j) as outlet:
            summary = import_files(place, outlet, paths, source, mapping, delay)
    if as_json:
        print_json(summary)
    else:
        added = ", ".join(counted(count, name[:-1].replace("_", " ")) for name, count in summary["added"].items())
        rest = f"Already known: {summary['already_known']:,}. Rejected: {summary['rejected']:,}"
        print(f"{'Would add' if dry_run else 'Added'} {added or 'nothing'}. {rest}")
    raise typer.Exit(1 if summary["rejected"] else 0)


@app.command()
@with_file_options
def backtest(
    mapping: Mapping,
    paths: list[Path],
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
    harden: HardenOption = False,
    home: Annotated[Path | None, typer.Option(help="Use this home's rates and base currency.", metavar="DIR")] = None,
    as_json: JsonOption = False,
) -> None:
    """Train on the past, and score the rest as if live. Needs no Neo4j."""
    from ...core.fields import parse_time
    from ...core.rates import Rates
    from ...engine.policies import checked_policy, read_policy
    from ...training.backtest import run_backtest

    cut = None if train_until is None else parse_time("--train-until", train_until)
    acting = policy and checked_policy(read_policy(policy))
    recipe, rates = recipe_from(seed, label_delay, without, effort, harden), home and Rates.of(home_at(home))
    summary = run_backtest(paths, out, cut, recipe, truth, bank_score, acting, mapping, rates)
    (print_json if as_json else print_fields)(summary)


@app.command()
@with_file_options
def score(
    mapping: Mapping,
    file: Path,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Score each payment as if it came next, and keep nothing.")
    ] = False,
    subgraph: Annotated[bool, typer.Option("--subgraph", help="Include it for allowed payments too.")] = False,
    everything: Annotated[bool, typer.Option("--all", help="Print a folder's log-ins and staff sessions too.")] = False,
    label_delay: ColumnDelayOption = "7d",
    source: SourceOption = DEFAULT_SOURCE,
    home: HomeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Send a file's payments or sessions through gRPC, in time order, and print one decision a line."""
    from ...core.decision import BASELINE_VERSION
    from ...core.intake import Intake
    from ...sources.folder import EventReader, Rejections
    from ..client import Client
    from ..importing import read_whole
    from ..scoring import score_events

    place, rejections, delay = home_at(home), Rejections(say), clock.parse_duration("--label-delay", label_delay)
    with Client.for_home(place.path) as client:
        if client.status().model_version == BASELINE_VERSION:
            say("No model is trained yet: these scores come from fixed baselines")
        reader = EventReader(Intake.for_home(place, source=source, live=True), rejections, mapping, delay, say)
        events, _ = read_whole(reader, [file], keep_rates=not dry_run)
        for decision in score_events(client, events, rejections, dry_run=dry_run, include_subgraph=subgraph):
            if everything or decision.subject == "transaction" or not file.is_dir():
                print_json(decision) if as_json else print(decision_line(decision))
    raise typer.Exit(1 if rejections.count else 0)
