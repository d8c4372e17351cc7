"""Commands for model versions."""

from typing import TYPE_CHECKING

import typer

from ..printing import print_rows
from .options import (
    AuthorOption,
    HomeOption,
    JsonOption,
    existing_home,
)

if TYPE_CHECKING:
    pass

app = typer.Typer()
app.add_typer(
    model := typer.Typer(no_args_is_help=True), name="model", help="List model versions, and choose the live one."
)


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
