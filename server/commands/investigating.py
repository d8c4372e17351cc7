"""Commands for investigators and analysts."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import msgspec
import typer

from ...cases.library import library
from ...core import clock
from ...core.errors import InvalidInput, NotFound
from ...core.events import DEFAULT_SOURCE, ListEdit
from ...core.home import Home
from ...core.progress import say
from ...core.words import counted
from ..printing import plain, print_fields, print_json, print_rows, print_table, write_csv
from .options import AuthorOption, HomeOption, JsonOption, SourceOption, existing_home

if TYPE_CHECKING:
    from ...core.intake import Intake
    from ...graph.store import Store
    from ..outlet import Outlet

app = typer.Typer()
CsvOption = Annotated[bool, typer.Option("--csv", help="Print CSV.")]


class Subject(StrEnum):
    account = "account"
    payment = "payment"
    ring = "ring"
    case = "case"
    session = "session"
    staff_session = "staff_session"


@contextmanager
def _reading(home: Home) -> Iterator[Store]:
    from ...graph.neo4j_server import neo4j_for
    from ...graph.store import Store

    with neo4j_for(home) as neo4j, Store(neo4j.address()) as store:
        yield store


@contextmanager
def _acting(home: Home) -> Iterator[tuple[Store, Outlet, Intake]]:
    """The graph is up to date both before and after."""
    from ...core.intake import Intake
    from ...graph.neo4j_server import neo4j_for
    from ...graph.store import Store
    from ..outlet import outlet_for

    with neo4j_for(home) as neo4j, Store(neo4j.address()) as store, outlet_for(home, neo4j) as outlet:
        outlet.wait_for_graph()
        yield store, outlet, Intake(home.cards(), live=True)
        outlet.wait_for_graph()


def _list_queries(as_json: bool) -> None:
    for name, entry in library().items():
        if as_json:
            print_json({"name": name, "question": entry.question, "parameters": list(entry.parameters.values())})
        else:
            parameters = (p.name if p.default is None else f"[{p.name}={p.default}]" for p in entry.parameters.values())
            print(f"{name}: {entry.question}\n    {' '.join(parameters)}")


def _typed(text: str) -> Any:
    """For free Cypher: JSON where it is JSON, so 5 is a number, while 007 and "5" are text."""
    with suppress(msgspec.DecodeError):
        return msgspec.json.decode(text)
    return text


@app.command()
def query(
    name_or_cypher: Annotated[str | None, typer.Argument(metavar="[NAME|CYPHER]")] = None,
    param: Annotated[list[str] | None, typer.Option("--param", "-p", metavar="NAME=VALUE")] = None,
    show: Annotated[bool, typer.Option("--show", help="Print the query for Neo4j Browser or cypher-shell.")] = False,
    draw: Annotated[Path | None, typer.Option(help="Also draw the answer into this SVG file.")] = None,
    as_csv: CsvOption = False,
    home: HomeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run a library query or read-only Cypher. With no argument, list the library."""
    if name_or_cypher is None:
        return _list_queries(as_json)
    if wrong := [text for text in param or () if "=" not in text]:
        raise InvalidInput("--param", f"{wrong[0]!r} is not NAME=VALUE")
    given = dict(text.split("=", 1) for text in param or ())
    entry = library().get(name_or_cypher.replace("-", "_"))
    if entry is None and (show or re.fullmatch(r"[\w-]+", name_or_cypher)):
        raise NotFound(f"There is no query {name_or_cypher!r}. The library has: {', '.join(library())}")
    if entry and show:
        blanks = {name: "" for name, parameter in entry.parameters.items() if parameter.default is None}
        values = (
            f"{name}: {msgspec.json.encode(value).decode()}" for name, value in entry.arguments(blanks | given).items()
        )
        return print(f":param {{{', '.join(values)}}};\n{entry.cypher.rstrip()};")
    from ...cases.queries import run_cypher, run_query

    with _reading(place := existing_home(home)) as store:
        given = {name: place.cards().scrub(text) for name, text in given.items()}
        if entry:
            answer = run_query(store, entry.name, given, to_draw=draw is not None)
        else:
            answer = run_cypher(store, name_or_cypher, {name: _typed(text) for name, text in given.items()})
    write_csv(answer.rows, sys.stdout) if as_csv else print_rows(answer.rows, as_json)
    for cut in answer.cuts:
        say(f"Cut short: {cut}")
    if draw:
        from ...cases.pictures import draw_elements

        draw.write_text(draw_elements(answer.elements), encoding="utf-8")


@app.command()
def rings(limit: int = 50, as_csv: CsvOption = False, home: HomeOption = None, as_json: JsonOption = False) -> None:
    """List rings, by the money that can still be recovered."""
    query("rings", [f"limit={limit}"], as_csv=as_csv, home=home, as_json=as_json)
    if not existing_home(home).is_served:
        say("Rings are searched for only while ringfence serve runs, and it is not running")


def _judge(home: Path | None, verdict: dict[str, Any]) -> None:
    from ...cases.verdicts import close_case, labels_for
    from ...engine.journal import Journal

    with _acting(place := existing_home(home)) as (store, outlet, intake), Journal(place) as journal:
        labels = labels_for(verdict, intake, journal, store)
        outlet.add(labels)
        close_case(verdict, intake, store)
    print(f"Journaled {counted(len(labels), 'label')} by {verdict['author']}")


@app.command()
def confirm(
    subject: Subject,
    id: str,
    author: AuthorOption,
    fraud_type: Annotated[
        str | None,
        typer.Option("--type", help="Such as laundering. In a scam, takeover or stolen_card the payer is a victim."),
    ] = None,
    victim: Annotated[list[str] | None, typer.Option(help="A member of the ring who is a victim after all.")] = None,
    not_victim: Annotated[list[str] | None, typer.Option(help="One who was taken for a victim, and is none.")] = None,
    source: SourceOption = DEFAULT_SOURCE,
    home: HomeOption = None,
) -> None:
    """Confirm an account, a payment, a session, a ring or a case as fraud."""
    _judge(
        home,
        {"subject": subject, "id": id, "fraud": True, "fraud_type": fraud_type, "source": source, "author": author}
        | {"victims": victim, "not_victims": not_victim},
    )


@app.command()
def clear(
    subject: Subject, id: str, author: AuthorOption, source: SourceOption = DEFAULT_SOURCE, home: HomeOption = None
) -> None:
    """Clear an account, a payment, a session, a ring or a case. This also corrects a confirmation."""
    _judge(home, {"subject": subject, "id": id, "fraud": False, "source": source, "author": author})


@app.command("report")
def case_report(
    case: str,
    html: Annotated[bool, typer.Option("--html", help="Print HTML instead of Markdown.")] = False,
    home: HomeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Print a case's report, as the case stands now."""
    from ...cases.case_file import read_case
    from ...cases.report import render

    with _reading(place := existing_home(home)) as store:
        report = render(place, read_case(store, case))
    print_json(report) if as_json else print(
        *map(plain, (report.html if html else report.markdown).splitlines()), sep="\n"
    )


@app.command("report-scam")
def report_scam(
    payments: Annotated[list[str], typer.Argument(help="Their ids, from: ringfence query find_payments")],
    author: AuthorOption,
    out: Annotated[Path, typer.Option(help="The folder for the recall requests.")] = Path(),
    fraud_type: Annotated[str, typer.Option("--type", help="scam, takeover or stolen_card.")] = "scam",
    source: SourceOption = DEFAULT_SOURCE,
    home: HomeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Label a victim's payments, open a case, block the payee, list its other victims and write recall requests."""
    from urllib.parse import quote

    from ...cases.case_file import read_case
    from ...cases.report import write_report
    from ...cases.scam_report import ScamReport
    from ...engine.journal import Journal

    out.mkdir(parents=True, exist_ok=True)
    with _acting(place := existing_home(home)) as (store, outlet, intake), Journal(place) as journal:
        report = ScamReport.of(journal, source, payments, fraud_type, author)
        outlet.add(report.events(intake))
        report.open_case(store)
        written = write_report(place, read_case(store, report.case_id))
        (victims, victim_cuts), (recalls, recall_cuts) = report.other_victims(store), report.recalls(store)
    files = {bank: out / f"recall-{report.case_id}-{quote(bank, safe='')[:100]}.csv" for bank in recalls}
    for bank, path in files.items():
        with path.open("w", encoding="utf-8-sig", newline="") as file:
            write_csv(recalls[bank], file)
    summary = {
        "case": report.case_id,
        "report": str(written),
        "labelled": payments,
        "blocked": report.payees,
        "recalls": list(map(str, files.values())),
    }
    if as_json:
        print_json(summary | {"other_victims": victims})
    else:
        print_fields(summary)
        print("\nOthers who lately paid the same accounts for the first time:")
        print_table(victims)
    for cut in dict.fromkeys(victim_cuts + recall_cuts):
        say(f"Cut short: {cut}")


app.add_typer(lists := typer.Typer(no_args_is_help=True), name="list", help="Edit and show the block and allow lists.")
KindArgument = Annotated[str, typer.Argument(help="account, merchant, card, device or ip.")]


def _edit_list(home: Path | None, edit: dict[str, Any]) -> None:
    from ...core.intake import Intake
    from ..outlet import outlet_for

    event = Intake((place := existing_home(home)).cards(), live=True).list_edit(edit)
    with outlet_for(place) as outlet:
        outlet.add([event])


@lists.command("block")
@lists.command("allow")
def add_to_list(
    context: typer.Context,
    kind: KindArgument,
    value: str,
    author: AuthorOption,
    duration: Annotated[str | None, typer.Option("--for", help="Such as 30d. By default, for good.")] = None,
    reason: str | None = None,
    home: HomeOption = None,
) -> None:
    """Put something on this list, whose action then overrules the model's."""
    expires_at = duration and clock.to_iso(clock.now() + clock.parse_duration("--for", duration))
    edit = {"list": context.info_name, "kind": kind, "value": value, "expires_at": expires_at, "reason": reason}
    _edit_list(home, edit | {"author": author})


@lists.command()
def remove(kind: KindArgument, value: str, author: AuthorOption, home: HomeOption = None) -> None:
    """Take something off whichever list it is on."""
    _edit_list(home, {"kind": kind, "value": value, "author": author})


@lists.command("show")
def show_lists(home: HomeOption = None, as_json: JsonOption = False) -> None:
    """Show the entries that are in force."""
    from ...engine.journal import Journal
    from ...fusion.lists import Lists

    with Journal(existing_home(home)) as journal:
        edits = Lists(journal.all_of(ListEdit).values()).entries.values()
    rows = [
        {"list": e.list, "kind": e.kind, "value": e.value, "until": e.expires_at and clock.to_iso(e.expires_at)}
        | {"reason": e.reason, "author": e.author}
        for e in edits
        if e.expires_at is None or e.expires_at > clock.now()
    ]
    print_rows(rows, as_json)


@app.command()
def bloom(out: Annotated[Path, typer.Argument()] = Path("ringfence-perspective.json"), home: HomeOption = None) -> None:
    """Write a Perspective to import into Neo4j Bloom."""
    from ...cases.bloom import perspective

    out.write_bytes(msgspec.json.format(msgspec.json.encode(perspective())))
    print(f"Wrote {out}")
