"""Things in the graph, by the ids that people have for them, and what lies around them."""

from typing import Any

import msgspec

from ..core.cards import CardHasher
from ..core.errors import InvalidInput, NotFound
from ..core.identifiers import canonical_email, canonical_ip, canonical_phone, iban_in
from ..cypher import statement
from ..graph.schema import ENTITIES, SCORED, Entity
from ..graph.store import Store
from .queries import plain_value

KINDS = ENTITIES | SCORED | {"ring": Entity("Ring", "ringId"), "case": Entity("Case", "caseId")}
_BY_LAST_FOUR = Entity("Card", "lastFour")
_MOST_NEIGHBOURS, _MOST_PAST = 8, 80


class Thing(msgspec.Struct):
    kind: str
    id: str
    properties: dict[str, Any]


class Neighbour(msgspec.Struct):
    thing: Thing
    type: str  # PAID or USES
    outgoing: bool
    amount: float | None
    currency: str | None
    payments: int | None


class PastEvent(msgspec.Struct):
    time: int
    value: float | None
    is_own: bool


class ThreatPath(msgspec.Struct):
    kind: str
    matched: str
    risk: float  # zero once the match has ended
    indicator: str
    category: str
    source: str
    report: str
    threats: list[str]


def _thing(row: dict[str, Any]) -> Thing:
    kind = next(kind for kind, entity in KINDS.items() if entity.label in row["labels"])
    return Thing(kind, row["properties"][KINDS[kind].key], plain_value(row["properties"]))


def _entity(kind: str) -> Entity:
    if kind not in KINDS:
        raise InvalidInput("kind", f"must be one of {', '.join(KINDS)}")
    return KINDS[kind]


def _as_stored(kind: str, text: str, cards: CardHasher) -> str:
    spellings = {"card": cards.token, "ip": canonical_ip, "email": canonical_email, "phone": canonical_phone}
    return (kind == "account" and iban_in(text.strip())) or spellings.get(kind, cards.scrub)(text.strip())


def read_thing(store: Store, kind: str, id: str, cards: CardHasher) -> Thing:
    if not (found := store.read(statement("console/find", **_entity(kind)._asdict()), id=_as_stored(kind, id, cards))):
        raise NotFound(f"There is no {kind} {cards.scrub(id)!r}")
    return _thing(found[0])


def search(store: Store, text: str, cards: CardHasher) -> dict[str, Thing]:
    """By Neo4j's element id: whatever has this id, and cards that end in it."""
    asked = [(entity, _as_stored(kind, text, cards)) for kind, entity in KINDS.items()]
    with store.transaction() as transaction:
        rows = [
            row
            for entity, id in [*asked, (_BY_LAST_FOUR, text.strip())]
            for row in transaction.run(statement("console/find", **entity._asdict()), id=id).data()
        ]
    return {row["node"]: _thing(row) for row in rows}


def neighbours(store: Store, kind: str, id: str) -> list[Neighbour]:
    """Its latest counterparties, and the details that it shares with a few others."""
    rows = store.read(statement("console/neighbours", **_entity(kind)._asdict()), id=id, limit=_MOST_NEIGHBOURS)
    return [Neighbour(_thing(row), *(row[field] for field in Neighbour.__struct_fields__[1:])) for row in rows]


def past_of(store: Store, seq: int) -> list[PastEvent]:
    return msgspec.convert(store.read(statement("console/past"), seq=seq, limit=_MOST_PAST), list[PastEvent])


def threat_paths(store: Store, seq: int) -> list[ThreatPath]:
    return msgspec.convert(store.read(statement("console/threat_paths"), seq=seq), list[ThreatPath])
