"""Commands for threat intelligence."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import msgspec
import typer

from ...core import clock
from ...core.errors import InvalidInput, RingfenceError
from ...core.home import Home
from ...core.progress import say
from ...core.words import counted
from ..printing import plain, print_fields, print_json, print_table, write_csv
from .options import HomeOption, JsonOption, SeedOption, existing_home, home_at

if TYPE_CHECKING:
    from ...intel.document import Document
    from ..outlet import Outlet

app = typer.Typer()
app.add_typer(intel := typer.Typer(no_args_is_help=True), name="intel", help="Take in threat intelligence.")

_Source = Annotated[str, typer.Option(help="Who says so. A domain here is never taken for an indicator.")]


def _document(path: Path, **fields: Any) -> Document:
    from ...intel.document import LARGEST_DOCUMENT, document_from

    with path.open("rb") as file:
        return document_from({"name": path.name, "content": file.read(LARGEST_DOCUMENT + 1), **fields})


@contextmanager
def _outlet(home: Home) -> Iterator[Outlet]:
    from ...graph.neo4j_server import neo4j_for
    from ..outlet import outlet_for

    with neo4j_for(home) as neo4j, outlet_for(home, neo4j) as outlet:
        yield outlet
        outlet.wait_for_graph()


def _add(outlet: Outlet, document: Document, as_json: bool) -> int:
    """Returns how much was set aside."""
    receipt, name = outlet.add_intel(document), plain(document.name)
    for cause in receipt.causes:
        say(f"{name}, {plain(cause)}")
    if as_json:
        print_json({"name": document.name} | msgspec.structs.asdict(receipt))
    else:
        notes = {"already known": receipt.already_known, "set aside": receipt.set_aside}
        notes |= {
            "private or reserved, and left out": receipt.ignored,
            "too old or expired to change a score": receipt.stale,
        }
        counts = counted(receipt.indicators, "indicator"), counted(receipt.threats, "threat")
        added = f"{name} ({receipt.format}): added {', '.join(counts)} and {counted(receipt.links, 'link')}"
        print(added, *(f"{count:,} {note}" for note, count in notes.items() if count), sep="; ")
        for warning in receipt.warnings:
            print(f"  Early warning: {plain(warning)}")
    return receipt.set_aside


@intel.command()
def add(
    paths: list[Path],
    source: _Source = "",
    confidence: Annotated[int | None, typer.Option(min=0, max=100, help="Where the document states none.")] = None,
    tlp: Annotated[str, typer.Option(help="Where the document has no marking.")] = "",
    published: Annotated[str, typer.Option(help="Age counts from then. It overrides a list's own dates.")] = "",
    category: Annotated[str, typer.Option(help="Such as botnet_controller, phishing or anonymiser.")] = "",
    home: HomeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Take in STIX, MISP, lists and reports (text, HTML or PDF), from files or folders."""
    if missing := [path for path in paths if not path.exists()]:
        raise RingfenceError(f"{missing[0]} does not exist")
    inside = (
        sorted(file for file in path.rglob("*") if not file.name.startswith((".", "LICENSE", "README")))
        if path.is_dir()
        else [path]
        for path in paths
    )
    options, failures = (
        {"source": source, "confidence": confidence, "tlp": tlp, "published": published or None, "category": category},
        0,
    )
    with _outlet(home_at(home)) as outlet:
        for file in (file for files in inside for file in files if not file.is_dir()):
            try:
                failures += _add(outlet, _document(file, **options), as_json)
            except InvalidInput as error:
                failures += 1
                say(f"{file}: {error}")
    raise typer.Exit(1 if failures else 0)


@intel.command()
def extract(file: Path, source: _Source = "", home: HomeOption = None, as_json: JsonOption = False) -> None:
    """Print a text's entities, relations and intent. Nothing is stored."""
    from ...intel.hub import Hub

    reading = Hub(home_at(home)).extract(_document(file, source=source))
    if as_json:
        return print_json(reading)
    print(f"Intent: {reading.intent} ({reading.intent_probability:.0%})\n")
    print_table([{"type": e.type, "text": e.text, "value": e.value, "start": e.start} for e in reading.entities])
    for relation in reading.relations:
        print(plain(f"{reading.entities[relation.head].text} {relation.type} {reading.entities[relation.tail].text}"))


@intel.command()
def poll(
    url: Annotated[
        str, typer.Argument(help="A collection, API root or server. By default, all that were polled before.")
    ] = "",
    user: Annotated[
        str | None, typer.Option(help="RINGFENCE_TAXII_SECRET holds the password or, with no user, a token.")
    ] = None,
    every: Annotated[str, typer.Option(help="Keep polling, such as every 5m.")] = "",
    forget: Annotated[bool, typer.Option("--forget", help="Drop this feed's log-in and cursor instead.")] = False,
    home: HomeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Fetch what is new from TAXII 2.1 collections."""
    from ...intel import taxii

    place, pause = home_at(home), every and clock.parse_duration("--every", every) / clock.SECOND
    feeds = (
        [taxii.feed_at(place, url, user, os.environ.get("RINGFENCE_TAXII_SECRET"))] if url else taxii.known_feeds(place)
    )
    if not feeds or (forget and not url):
        raise InvalidInput("URL", "is required the first time, and with --forget")
    if forget:
        return feeds[0].path(place).unlink(missing_ok=True)
    while True:
        failures = list[int]()
        with _outlet(place) as outlet:
            for feed in feeds:
                try:
                    taxii.poll(place, feed, lambda page, seen=failures, to=outlet: seen.append(_add(to, page, as_json)))
                except RingfenceError as error:
                    failures.append(1)
                    say(f"Error: {error}")
        if not pause:
            raise typer.Exit(1 if any(failures) else 0)
        sys.stdout.flush()
        time.sleep(pause)


@intel.command()
def train(
    corpus: Path,
    epochs: Annotated[int, typer.Option(min=1, max=100)] = 2,
    seed: SeedOption = 0,
    home: HomeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Fine-tune the shipped reader on a corpus in JSON Lines. This home then reads with the result."""
    from ...core.priority import BEHIND, take_rank
    from ...intel.text.adapter import SHIPPED, own_adapter
    from ...intel.text.corpus import fine_tune

    (place := home_at(home)).folder("intel")
    take_rank(BEHIND)
    examples = fine_tune(SHIPPED, corpus, own_adapter(place), epochs, seed, say)
    (print_json if as_json else print_fields)({"examples": examples, "adapter": str(own_adapter(place))})


@intel.command()
def brand(
    marks: Annotated[list[str] | None, typer.Argument(help="The bank's names and domains.")] = None,
    remove: Annotated[bool, typer.Option("--remove")] = False,
    home: HomeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Say which names and domains are the bank's own. Later documents that name or imitate them raise warnings."""
    from ...intel.brand import Brand
    from ...intel.indicators import host_of, kind_of

    own = Brand.load(place := home_at(home))
    for mark in filter(None, (" ".join(mark.split()) for mark in marks or ())):
        host = host_of(kind_of(mark) or "", mark.lower()).removeprefix("www.")
        listed = own.domains if host else own.names
        listed[:] = [other for other in listed if other != (host or mark)] + [host or mark] * (not remove)
        own.save(place)
    (print_json if as_json else print_fields)(msgspec.structs.asdict(own))


@intel.command()
def blocklist(
    as_csv: Annotated[bool, typer.Option("--csv", help="With each URL, what it imitates, and its report.")] = False,
    home: HomeOption = None,
) -> None:
    """Print the hosts that imitate the bank, one to a line. Those from TLP:RED reports are left out."""
    from ...cypher import statement
    from ...graph.neo4j_server import neo4j_for
    from ...graph.store import Store
    from ...intel.indicators import host_of

    with neo4j_for(existing_home(home)) as neo4j, Store(neo4j.address()) as store:
        rows = store.read(statement("read_block_list"))
    if as_csv:
        return write_csv(rows, sys.stdout)
    for host in sorted({host_of(row["kind"], row["value"]) for row in rows}):
        print(plain(host))
