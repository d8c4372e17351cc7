"""The investigators' queue: cases by the money at risk, who has each, and the notes on it."""

import json

import msgspec

from ..core.cards import CardHasher
from ..core.errors import InvalidInput, NotFound
from ..core.fields import LONGEST_ID, LONGEST_TEXT
from ..cypher import statement
from ..graph.store import Store
from .case_file import EVENT_FIELDS, CaseEvent
from .entities import Thing, search

STATUSES = ("open", "confirmed", "dismissed", "merged", "dissolved")
CASE_KINDS = ("ring", "account", "victim_report", "staff", "threat", "brand")
MOST_ROWS = 500


class RingShape(msgspec.Struct):
    shape: str
    size: int


class CaseRow(msgspec.Struct):
    id: str
    kind: str | None
    status: str | None
    subject: str | None
    ring: RingShape | None
    money_at_risk: float | None
    currency: str | None
    risk: float | None
    alerts: int
    assignee: str | None
    opened: int | None  # in seconds since 1970


class Queue(msgspec.Struct):
    total: int
    cases: list[CaseRow]
    found: list[Thing] = []  # what a search matched, whether or not it has a case


class Note(msgspec.Struct):
    text: str
    author: str
    time: int


def read_queue(
    store: Store,
    cards: CardHasher,
    *,
    status: str | None = "open",
    kind: str | None = None,
    assignee: str | None = None,
    text: str = "",
    offset: int = 0,
    limit: int = 50,
) -> Queue:
    """An `assignee` of "" stands for nobody."""
    for field, value, known in (("status", status, STATUSES), ("kind", kind, CASE_KINDS)):
        if value is not None and value not in known:
            raise InvalidInput(field, f"must be one of {', '.join(known)}")
    found = search(store, text[:LONGEST_ID], cards) if text.strip() else None
    filters = {"status": status, "kind": kind, "assignee": assignee, "nodes": None if found is None else list(found)}
    (row,) = store.read(statement("console/queue"), **filters, offset=offset, limit=limit)
    return msgspec.structs.replace(msgspec.convert(row, Queue), found=list((found or {}).values()))


def read_alerts(store: Store, before: int | None, limit: int) -> list[CaseEvent]:
    """The latest first. `before` is a seq."""
    rows = store.read(statement("console/alerts", event_fields=EVENT_FIELDS), before=before or 2**62, limit=limit)
    return msgspec.convert([row["alert"] for row in rows], list[CaseEvent])


def _change(store: Store, name: str, id: str, **values: object) -> None:
    if not store.write(statement(f"console/{name}"), id=id, **values):
        raise NotFound(f"There is no case {id!r}")


def assign(store: Store, id: str, assignee: str | None) -> None:
    _change(store, "assign", id, assignee=assignee or None)


def add_note(store: Store, id: str, text: str, author: str, cards: CardHasher) -> None:
    if not 0 < len(text.strip()) <= LONGEST_TEXT:
        raise InvalidInput("text", f"must have from 1 to {LONGEST_TEXT:,} characters")
    _change(store, "add_note", id, text=cards.scrub(text.strip()), author=author)


def read_notes(store: Store, id: str) -> list[Note]:
    return msgspec.convert(store.read(statement("console/notes"), id=id), list[Note])


def case_cypher(id: str) -> str:
    """Opens the case's events and their parties in Neo4j Browser or Bloom. JSON's strings are Cypher's too."""
    return (
        f"MATCH (:Case {{caseId: {json.dumps(id, ensure_ascii=False)}}})"
        "<-[:SUBJECT_OF|TRIGGERED]-()<-[:PART_OF]-{0,1}(event:Event)\n"
        "MATCH path = (event)-[:PERFORMS|BENEFITS_TO|SESSION_OF|MADE_WITH|USES_IP|MATCHES]-()\n"
        "RETURN DISTINCT path"
    )
