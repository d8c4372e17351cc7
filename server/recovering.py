"""Brings a lost or outdated journal up to its Neo4j, which holds every event."""

from collections.abc import Iterator
from typing import Any

from ..core import clock
from ..core.decision import BASELINE_VERSION
from ..core.errors import RingfenceError
from ..core.events import Base, Event, ModelChange, PolicyChange, Rebuild, Scored
from ..core.home import Home, write_private
from ..core.progress import say, throttled
from ..cypher import statement
from ..engine.graph_writer import GraphWriter
from ..engine.journal import Entry, Journal
from ..engine.journal_editor import ERASURE, RECOVERY, UNDO, JournalEditor
from ..engine.model import note_lost, versions
from ..graph import schema
from ..graph.neo4j_server import neo4j_for
from ..graph.store import Store
from .custody import alone
from .restoring import unserved


def recover(home: Home, author: str, *, new_hash_key: bool) -> dict[str, Any]:
    """It can be cut short, and run again: the journal stays behind the graph, and unservable, until its last step."""
    if not (new_hash_key or home.hash_key.exists()):
        raise RingfenceError(
            f"{home.hash_key} is missing. Restore it, or pass --new-hash-key: no card will then match its history"
        )
    with unserved(home), alone(home), neo4j_for(home) as neo4j, Store(neo4j.address()) as store:
        journal_id = store.journal_id()
        with JournalEditor(home) as journal:
            if not (head := journal.head()):
                journal.take_id(journal_id)
            cursor, count = store.stamp(journal.id).cursor, 0
            if cursor > head:
                _require_same_past(home, journal, store)
                count = _fill(home, journal, store, cursor, author)
                GraphWriter(journal, store).catch_up(lambda _: None)
            return {"recovered_events": count, "model_version": journal.epoch().model_version}


def _require_same_past(home: Home, journal: Journal, store: Store) -> None:
    if not (head := journal.head()):
        return
    ours = [entry.event.key() for entry in journal.at([head]).values()]
    theirs = [event.key() for page in store.pages(head - 1, head) for _, event, _ in page]
    edits = store.read(statement("custody/find_edits"), after=head, causes=[ERASURE, UNDO])
    if edits or theirs not in ([], ours):
        cause = "has since been erased or taken back" if edits else "Neo4j never got"
        raise RingfenceError(
            f"{home.journal} holds data that {cause}. Move {home.journal.name}* away, to recover all from Neo4j"
        )


def _fill(home: Home, journal: Journal, store: Store, cursor: int, author: str) -> int:
    count, last, report = 0, list[Entry](), throttled(lambda done: say(f"Recovered {done:,} events"))
    for entries in _missing(journal, store, cursor):
        journal.append(last)
        report(count := count + len(last := entries))

    def every[Kind: Base](kind: type[Kind]) -> list[Kind]:
        return [*journal.all_of(kind).values(), *(entry.event for entry in last if isinstance(entry.event, kind))]

    if home.policy.exists() and (policies := every(PolicyChange)):
        write_private(home.policy, policies[-1].text.encode())  # or the service would take the older text for an edit
    promoted = [change.version for change in every(ModelChange)]
    note_lost(home, lost := set(promoted) - {BASELINE_VERSION, *versions(home)})
    signed: dict[str, Any] = {"time": clock.now(), "stamped": True, "author": author}
    closing: list[Event] = [Rebuild(through=cursor, cause=f"{RECOVERY} from Neo4j", **signed)]
    if lost.intersection(promoted[-1:]):
        say(f"The live model, {promoted[-1]}, is lost. Scores come from fixed baselines until you run: ringfence train")
        closing.insert(0, ModelChange(version=BASELINE_VERSION, **signed))
    journal.append([*last, *(Entry(seq, event) for seq, event in enumerate(closing, cursor + 1))])
    journal.stop_rescoring(entry.seq for entry in journal.degraded(-1))
    return count


def _missing(journal: Journal, store: Store, cursor: int) -> Iterator[list[Entry]]:
    """Events that an erasure has made alike count once."""
    earlier = dict[str, Entry]()
    for page in store.pages(journal.head(), cursor):
        entries = {
            event.key(): Entry(seq, event, schema.decision_from(event, node) if isinstance(event, Scored) else None)
            for seq, event, node in reversed(page)
        }
        known = journal.find(entries).keys() | earlier.keys()
        if new := {key: entry for key, entry in entries.items() if key not in known}:
            yield sorted((earlier := new).values(), key=lambda entry: entry.seq)
