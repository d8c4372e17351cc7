"""Commands that keep, restore and remove data."""

import getpass
from pathlib import Path
from typing import Annotated

import typer

from ...core.errors import InvalidInput
from ...core.home import Home
from ...core.progress import say
from ..printing import plain, print_fields, print_json
from .options import AuthorOption, HomeOption, JsonOption, existing_home, home_at

app = typer.Typer()
_OUTSIDE = "Neo4j is an outside server, whose files and transaction logs may hold deleted values for a while"


@app.command()
def backup(
    file: Annotated[Path, typer.Argument(help="A new file, or a folder to put one in.")],
    home: HomeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Copy all of a home, with its graph and its secrets, into one file. Scoring goes on meanwhile."""
    from ..backups import back_up

    (print_json if as_json else print_fields)(back_up(existing_home(home), file.absolute()))


@app.command()
def restore(
    file: Path,
    author: AuthorOption,
    replace: Annotated[bool, typer.Option("--replace", help="Put aside what the home holds now.")] = False,
    erasures: Annotated[
        list[Path] | None, typer.Option(help="A later backup or its erasures.json, to erase those people again.")
    ] = None,
    check: Annotated[bool, typer.Option("--check", help="Only make sure that the file is whole.")] = False,
    home: HomeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Make a home from a backup."""
    from .. import backups, restoring

    if check:
        with backups.opened(file) as found:
            summary = {"taken_at": found.manifest.time, "journal_events": found.manifest.journal_events}
    else:
        summary = restoring.restore(home_at(home), file, author, replace=replace, lists=erasures or [])
    (print_json if as_json else print_fields)(summary)


@app.command()
def recover(
    author: AuthorOption,
    new_hash_key: Annotated[bool, typer.Option("--new-hash-key", help="Go on without the lost one.")] = False,
    home: HomeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Bring a lost or outdated journal up to what its Neo4j holds."""
    from .. import recovering

    (print_json if as_json else print_fields)(recovering.recover(home_at(home), author, new_hash_key=new_hash_key))


@app.command()
def erase(
    author: AuthorOption,
    customers: Annotated[list[str] | None, typer.Argument(metavar="CUSTOMER…")] = None,
    account: Annotated[bool, typer.Option("--account", help="The ids are accounts that have no customer.")] = False,
    again: Annotated[bool, typer.Option("--again", help="Only apply all earlier erasures once more.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say what would go, and change nothing.")] = False,
    compact: Annotated[bool, typer.Option(help="If no service runs, rewrite the stores' files afterwards.")] = True,
    home: HomeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Delete people's identifiers, attributes and biometrics for good, unless a case holds them."""
    from .. import erasing
    from ..custody import custody_of

    if bool(customers) == again:
        raise InvalidInput("CUSTOMER", "is required, or else --again")
    kinds = ["account"] if account else ["customer", "account"]
    with custody_of(place := existing_home(home)) as custody:
        summary = erasing.erase(custody, customers or [], kinds, author, dry_run=dry_run)
    if not dry_run:
        summary["compacted"] = _finish_erasure(place, compact)
    (print_json if as_json else print_fields)(summary)


def _finish_erasure(home: Home, compact: bool) -> bool:
    from .. import restoring

    if any((aside := home.path / restoring.REPLACED).glob("*")):
        say(f"{aside} holds what a restore put aside, and nothing was erased there. Delete it")
    try:
        if compact:
            if not (whole := restoring.compact(home)):
                say(_OUTSIDE)
            return whole
    except restoring.InUse:
        pass
    say("Old bytes may stay in the stores' files until you run ringfence compact, with the service stopped")
    return False


@app.command()
def compact(home: HomeOption = None) -> None:
    """Rewrite the journal and Neo4j's files, so that they hold nothing that was deleted. Stop the service first."""
    from .. import restoring

    print(
        "Rewrote the journal and Neo4j's files"
        if restoring.compact(existing_home(home))
        else f"Rewrote the journal. {_OUTSIDE}"
    )


def undo_import(paths: list[Path], home: Path | None, as_json: bool) -> None:
    from ..custody import custody_of
    from ..undoing import undo

    with custody_of(existing_home(home)) as custody:
        summary = undo(custody, paths, getpass.getuser())
    if as_json:
        return print_json(summary)
    print(f"Took back {summary['removed']:,} events of {plain(summary['files'])}")
    if kept := summary["kept_because_scored"]:
        print(f"{kept:,} stay, because they were scored since, and an answer is never withdrawn")
