"""All of a graph, as pages of MessagePack. It goes over Bolt, so the server keeps running and may be any Neo4j."""

import itertools
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from typing import Any

import msgspec
import pytz
from neo4j import spatial
from neo4j import time as temporal

from ..core.errors import RingfenceError
from ..cypher import statement
from . import schema
from .store import Store

_AT_ONCE = 5_000
_TEMPORAL = {kind.__name__: kind for kind in (temporal.Date, temporal.Time, temporal.DateTime, temporal.Duration)}
_POINTS = {kind.__name__: kind for kind in (spatial.CartesianPoint, spatial.WGS84Point)}
_UNFINISHED = "an unfinished restore"

Page = tuple[str, bytes]  # its name begins with its kind


def _packed(value: Any) -> Any:
    """No property is a map, so a map can stand for what MessagePack lacks."""
    if (name := type(value).__name__) in _TEMPORAL:
        return {name: value.iso_format(), "zone": getattr(getattr(value, "tzinfo", None), "zone", None)}
    if name in _POINTS:
        return {name: list(value)}
    return list(map(_packed, value)) if isinstance(value, list) else value


def _unpacked(value: Any) -> Any:
    if not isinstance(value, dict):
        return list(map(_unpacked, value)) if isinstance(value, list) else value
    name, content = next(iter(value.items()))
    if name in _POINTS:
        return _POINTS[name](content)
    moment = _TEMPORAL[name].from_iso_format(content)
    return moment.astimezone(pytz.timezone(value["zone"])) if name == "DateTime" and value["zone"] else moment


@contextmanager
def held_still(store: Store) -> Iterator[Iterator[Page]]:
    """The pages. No event reaches the graph until the block ends."""
    with store.transaction(write=True, timeout_s=0) as transaction:
        transaction.run(statement("custody/lock")).consume()
        yield _pages(transaction)


def _pages(transaction: Any) -> Iterator[Page]:
    for kind in ("nodes", "relationships"):
        records = iter(transaction.run(statement(f"custody/read_{kind}")))
        for number in itertools.count():
            if not (page := list(itertools.islice(records, _AT_ONCE))):
                break
            rows = [(*rest, {key: _packed(own) for key, own in properties.items()}) for *rest, properties in page]
            yield f"{kind}-{number:08}", msgspec.msgpack.encode(rows)


def own_definitions(store: Store) -> dict[str, str]:
    """The indexes and constraints that people added, by name."""
    ours = {definition.split()[2] for definition in schema.DEFINITIONS}
    rows = store.read("SHOW CONSTRAINTS YIELD name, createStatement")
    rows += store.read(
        "SHOW INDEXES YIELD * WHERE owningConstraint IS NULL AND type <> 'LOOKUP' RETURN name, createStatement"
    )
    return {row["name"]: row["createStatement"] for row in rows if row["name"] not in ours}


def load(store: Store, pages: Iterable[Page], definitions: dict[str, str]) -> None:
    """Into an empty database. Until the last page is in, no home takes it for its own."""
    _make_room(store)
    stamp = None
    with closing(sqlite3.connect("")) as ids:  # on disk, so that a graph may be larger than memory
        ids.execute("CREATE TABLE ids (old TEXT PRIMARY KEY, new TEXT) WITHOUT ROWID")
        for name, page in pages:
            rows = [
                (*rest, {key: _unpacked(own) for key, own in properties.items()})
                for *rest, properties in msgspec.msgpack.decode(page)
            ]
            if name.startswith("nodes"):
                stamp = next((row[2] for row in rows if "Ringfence" in row[1]), stamp)
                _load_nodes(store, ids, [row for row in rows if "Ringfence" not in row[1]])
            else:
                _load_relationships(store, ids, rows)
    present = own_definitions(store)
    for name in definitions.keys() - present.keys():
        store.write(definitions[name])
    store.write("MATCH (stamp:Ringfence) SET stamp = $stamp", stamp=stamp)


def _make_room(store: Store) -> None:
    found = store.read(statement("read_stamp"))[0]
    if found["occupied"] and (found["stamp"] or {}).get("journalId") != _UNFINISHED:
        raise RingfenceError("The database that NEO4J_URI names is not empty. Nothing was restored. Use an empty one")
    while store.write(statement("custody/delete_some"), limit=_AT_ONCE)[0]["deleted"]:
        pass
    store.write("MERGE (:Ringfence {journalId: $id})", id=_UNFINISHED)


def _load_nodes(store: Store, ids: sqlite3.Connection, rows: list[tuple[Any, ...]]) -> None:
    with store.transaction(write=True) as transaction:
        made = transaction.run(statement("custody/create_nodes"), rows=[row[1:] for row in rows]).value()
    ids.executemany("INSERT INTO ids VALUES (?, ?)", zip((row[0] for row in rows), made, strict=True))


def _load_relationships(store: Store, ids: sqlite3.Connection, rows: list[tuple[Any, ...]]) -> None:
    ends = msgspec.json.encode([end for row in rows for end in row[:2]]).decode()
    new = dict(ids.execute("SELECT old, new FROM ids WHERE old IN (SELECT value FROM json_each(?))", (ends,)))
    # An end is missing if it was made while the dump was being taken.
    rows = [(new[source], new[target], *rest) for source, target, *rest in rows if source in new and target in new]
    store.run([(statement("custody/create_relationships"), rows)])
