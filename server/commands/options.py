"""Options that several commands share."""

import getpass
from pathlib import Path
from typing import Annotated

import typer

from ...core.errors import RingfenceError
from ...core.home import Home, default_home

HomeOption = Annotated[
    Path | None, typer.Option("--home", envvar="RINGFENCE_HOME", help="The folder that holds all state.", metavar="DIR")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]
SeedOption = Annotated[int, typer.Option(min=0, max=2**28, help="The same seed gives the same result.")]
SourceOption = Annotated[str, typer.Option(help="The system that the ids belong to.")]
LabelDelayOption = Annotated[str, typer.Option(help="How long until a payment with no label counts as genuine.")]
WithoutOption = Annotated[str, typer.Option(help="Leave out: gnn, graph_features, behavior, threat.", metavar="PART,…")]
EffortOption = Annotated[float, typer.Option(min=0.05, max=10, help="Scales training's epochs and trees.")]
AuthorOption = Annotated[
    str, typer.Option(default_factory=getpass.getuser, show_default="your log-in name", help="Who decided.")
]
SubjectOption = Annotated[str, typer.Option(help="transaction, session or staff_session, where they share an id.")]


def home_at(path: Path | None) -> Home:
    return Home((path or default_home()).expanduser().absolute())


def existing_home(path: Path | None) -> Home:
    """For commands that would otherwise make an empty home out of a typing error."""
    if not (home := home_at(path)).journal.exists():
        raise RingfenceError(
            f"{home.path} holds no data yet. Run ringfence import or serve first, or name another --home"
        )
    return home
