"""Commands for those who answer for the decisions: the policy, replay and the audit trail."""

import itertools
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from ...core.errors import InvalidInput, NotFound
from ...core.events import DEFAULT_SOURCE, PolicyChange
from ...core.fields import parse_time
from ...core.home import write_private
from ...core.progress import say
from ...core.words import counted
from ..printing import plain, print_fields, print_json, print_rows, print_table, replay_line
from .options import AuthorOption, HomeOption, JsonOption, SourceOption, SubjectOption, existing_home, home_at

app = typer.Typer()
app.add_typer(policy := typer.Typer(no_args_is_help=True), name="policy", help="Show, check, try and apply policies.")
SinceOption = Annotated[str | None, typer.Option(help="The time of the first payment to count.")]


@policy.command()
def show(version: Annotated[str | None, typer.Argument()] = None, home: HomeOption = None) -> None:
    """Print the policy in force, or an earlier version such as p1."""
    from ...engine.journal import Journal
    from ...engine.policies import default_policy

    changes = [default_policy()]
    if (place := home_at(home)).journal.exists():
        with Journal(place) as journal:
            changes += journal.all_of(PolicyChange).values()
    texts = {change.version: change.text for change in changes}
    if version and version not in texts:
        raise NotFound(f"There is no policy {version!r}. This home has: {', '.join(texts)}")
    print(texts[version or changes[-1].version], end="")


@policy.command()
def check(file: Path, home: HomeOption = None, as_json: JsonOption = False) -> None:
    """Validate a policy file, and show the scores above which the live model would call for each action."""
    from scipy.special import expit

    from ...core.decision import ACTIONS, BASELINE_VERSION
    from ...engine.engine import Engine
    from ...engine.grading import Grader
    from ...engine.journal import Journal
    from ...engine.model import load_model
    from ...engine.policies import checked_policy, read_policy

    checked, place, version = checked_policy(read_policy(file)), home_at(home), BASELINE_VERSION
    if place.journal.exists():
        with Journal(place) as journal:
            version = journal.epoch().model_version
    grader = Grader(Engine(load_model(place, version)).payments, checked)
    say(f"{file} is valid, with {counted(len(checked.rule), 'rule')} of its own")
    if version == BASELINE_VERSION:
        say("No model is trained yet, so the thresholds are fixed and the budget does not count")
    rows = [
        {"channel": channel, "model": version}
        | dict(zip(ACTIONS[1:], (100 * expit(thresholds.as_row())).tolist(), strict=True))
        for channel, thresholds in ({"default": grader.thresholds} | grader.channel_thresholds).items()
    ]
    print_rows(rows, as_json)


@policy.command()
def apply(
    file: Path,
    author: AuthorOption,
    note: Annotated[str | None, typer.Option(help="Why, for the audit trail.")] = None,
    home: HomeOption = None,
) -> None:
    """Put a policy file in force as the next version. It becomes the home's policy.toml."""
    from ...engine.journal import Journal
    from ...engine.policies import checked_policy, policy_at, read_policy
    from ..outlet import outlet_for

    checked_policy(text := read_policy(file))
    with outlet_for(place := home_at(home)) as outlet, Journal(place) as journal:
        outlet.adopt(text, author, note and place.cards().scrub(note))
        write_private(place.policy, text.encode())
        print(f"{policy_at(journal)[1].version} is in force")


@policy.command()
def signals(home: HomeOption = None, as_json: JsonOption = False) -> None:
    """List the signals that a rule can test. Their names are also the reason codes."""
    from ...engine.policies import known_signals

    rows = [
        {"on": subject, "code": code, "unit": signal.unit, "meaning": signal.text.format("…")}
        for subject, own in known_signals().items()
        for code, signal in own.items()
    ]
    print_rows(rows, as_json)


def _print_comparison(comparison: dict[str, Any], as_json: bool) -> None:
    if as_json:
        return print_json(comparison)
    tables = {name: value for name, value in comparison.items() if isinstance(value, list)}
    fields = {name: value for name, value in comparison.items() if name not in tables}
    print_fields(fields | {"agreement": f"{comparison['agreement']:.2%}"})
    for rows in filter(None, tables.values()):
        print()
        print_table(rows)


@policy.command()
def backtest(file: Path, since: SinceOption = None, home: HomeOption = None, as_json: JsonOption = False) -> None:
    """Try a policy file beside the one in force, by default on the last 30 days of payments. Nothing changes."""
    from ...engine.journal import Journal
    from ...engine.policies import checked_policy, read_policy
    from ...training.comparing import backtest_policy

    checked, start = checked_policy(read_policy(file)), parse_time("--since", since) if since else None
    with Journal(place := existing_home(home)) as journal:
        _print_comparison(comparison := backtest_policy(place, journal, checked, start), as_json)
    if comparison["seen_in_training"]:
        say("The model was trained on some of these payments, so it catches more of them than it will of new ones")


@policy.command("shadow-report")
def report_on_shadow(
    incumbent: Annotated[
        Path | None, typer.Argument(help="A table of id and action. By default, the attribute incumbent_action.")
    ] = None,
    since: SinceOption = None,
    source: SourceOption = DEFAULT_SOURCE,
    home: HomeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Compare what shadow mode would have answered with the incumbent's decisions."""
    from ...engine.journal import Journal
    from ...training.comparing import read_incumbent, shadow_report

    theirs, start = incumbent and read_incumbent(incumbent), parse_time("--since", since) if since else None
    with Journal(existing_home(home)) as journal:
        _print_comparison(shadow_report(journal, theirs, source, start), as_json)


@app.command()
def replay(
    ids: Annotated[list[str] | None, typer.Argument(metavar="[ID…]")] = None,
    last: Annotated[int, typer.Option(min=0, help="Also replay so many of the latest decisions.")] = 0,
    subject: SubjectOption = "",
    source: SourceOption = DEFAULT_SOURCE,
    home: HomeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Recompute past decisions from what was known then. Exits with 1 if one differs for no known cause."""
    from ...cases import replay as replaying
    from ...engine.journal import Journal

    if not ids and not last:
        raise InvalidInput("ID", "is required, or else --last")
    with Journal(place := existing_home(home)) as journal:
        carriers = [
            *(journal.decided(source, id, subject)[2] for id in ids or ()),
            *itertools.islice(journal.answers(), last),
        ]
        matching = edited = 0
        for result in replaying.replay(place, journal, carriers):
            matching += result.matches
            print_json(result) if as_json else print(replay_line(result.stored, result.replayed, result.differences))
            if result.edited_by:
                edited += 1
                say(f"{plain(result.id)} cannot be replayed exactly: {result.edited_by} has changed earlier events")
    say(f"{matching:,} of {len(carriers):,} match")
    raise typer.Exit(0 if matching + edited == len(carriers) else 1)


class Audited(StrEnum):
    policy = "policy"
    list = "list"
    model = "model"
    verdict = "verdict"
    erasure = "erasure"
    undo = "undo"


@app.command()
def audit(
    kind: Annotated[Audited | None, typer.Argument()] = None, home: HomeOption = None, as_json: JsonOption = False
) -> None:
    """Show who changed which policy, list, model or verdict, and who removed data, oldest first."""
    from ...cases.audit import audit_trail
    from ...engine.journal import Journal

    with Journal(existing_home(home)) as journal:
        print_rows(audit_trail(journal, [own.value for own in ([kind] if kind else Audited)]), as_json)
