"""Commands for model versions."""

from functools import partial
from typing import Annotated, Any

import typer

from ...core import clock
from ...core.errors import InvalidInput, NotFound, RingfenceError
from ...core.home import Home
from ..printing import print_fields, print_json, print_rows, print_table
from .options import AuthorOption, HomeOption, JsonOption, existing_home

app = typer.Typer()
app.add_typer(
    model := typer.Typer(no_args_is_help=True), name="model", help="Compare model versions, and choose the live one."
)

_LISTED = ("version", "state", "last_payment", "payments", "frauds", "held_out_average_precision")


def _described(home: Home) -> list[dict[str, Any]]:
    from ...engine.journal import Journal
    from ...engine.model import load_model, versions
    from ...training.succession import read_succession
    from ...training.versions import describe_version

    with Journal(home) as journal:
        live, succession = journal.epoch().model_version, read_succession(home, journal)
    return [describe_version(version, partial(load_model, home), live, succession) for version in versions(home)]


def _put_live(home: Home, version: str, author: str) -> None:
    from ...engine.vetting import vetted_model
    from ..outlet import outlet_for

    vetted_model(home, version)
    with outlet_for(home) as outlet:
        outlet.promote(version, author)
    print(f"{version} is live")


@model.command("list")
def list_models(home: HomeOption = None, as_json: JsonOption = False) -> None:
    """Show each version, and whether it is live or in shadow."""
    cards = _described(existing_home(home))
    print_rows(cards if as_json else [{name: card.get(name) for name in _LISTED} for card in cards], as_json)


@model.command()
def show(
    version: Annotated[str | None, typer.Argument(help="By default the live one.")] = None,
    home: HomeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show a version's card: its data, its held-out quality by channel and amount, and its trial."""
    cards = _described(existing_home(home))
    card = next((card for card in cards if (card["version"] == version if version else card["live"])), None)
    if card is None:
        lacking = f"There is no model {version!r}" if version else "No trained model is live"
        raise NotFound(f"{lacking}. This home has: {', '.join(card['version'] for card in cards) or 'none'}")
    if as_json:
        print_json(card)
        return
    quality, trial = card.pop("quality", None), card.pop("trial")
    print_fields(card)
    if quality:
        print("\nOn held-out folds. Alerts are the riskiest 1% of all payments; a rate from too few is left out.\n")
        segments = {"all": quality["overall"]} | {f"channel {name}": own for name, own in quality["channels"].items()}
        segments |= {f"amount {name}": own for name, own in quality["amounts"].items()}
        print_table([{"": name} | own for name, own in segments.items()])
    if trial:
        print(
            f"\nIts trial against {trial['against']}, from {clock.to_iso(trial['began_at'])[:19]} ({trial['cause']}):"
        )
        print_fields({"outcome": trial["outcome"] or "open"} | trial["standing"])


@model.command()
def shadow(
    author: AuthorOption,
    version: Annotated[str | None, typer.Argument()] = None,
    promote_if_better: Annotated[bool, typer.Option("--promote-if-better", help="Put it live if it wins.")] = False,
    stop: Annotated[bool, typer.Option("--stop", help="End the trial that is going on.")] = False,
    home: HomeOption = None,
) -> None:
    """Let a version score live payments beside the live one, and compare the two as labels mature."""
    from ...engine.journal import Journal
    from ...engine.vetting import vetted_model
    from ...training.succession import editing_succession

    if stop == (version is not None):
        raise InvalidInput("shadow", "takes either a version or --stop")
    place = existing_home(home)
    if version is not None:
        vetted_model(place, version)
    with Journal(place) as journal, editing_succession(place, journal) as succession:
        if version is not None:
            succession.begin(journal, version, f"by {author}", promote_if_better=promote_if_better)
            news = f"{version} is in shadow. To see how it does: ringfence model show {version}"
        elif trial := succession.trial:
            trial.outcome, news = "stopped", f"{trial.challenger} is no longer in shadow"
        else:
            raise RingfenceError("No version is in shadow")
    print(news)


@model.command()
def promote(version: str, author: AuthorOption, home: HomeOption = None) -> None:
    """Put a version live. A running service answers from the old one until the new one is warm."""
    _put_live(existing_home(home), version, author)


@model.command()
def rollback(author: AuthorOption, home: HomeOption = None) -> None:
    """Undo the last promotion. Again, and it undoes the one before."""
    from ...core.events import ModelChange
    from ...engine.journal import Journal
    from ...training.succession import editing_succession, read_succession

    with Journal(place := existing_home(home)) as journal:
        _put_live(place, read_succession(place, journal).previous(journal), author)
        with editing_succession(place, journal) as succession:
            succession.rollbacks.append(max(journal.all_of(ModelChange)))
