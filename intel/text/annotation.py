"""Marked-up text: what the reader returns, and what it learns from."""

from collections import Counter, defaultdict
from collections.abc import Iterable

import msgspec

ENTITY_TYPES = (
    *("malware", "threat_actor", "tool", "technique", "vulnerability"),
    *("bank", "organisation", "system", "artefact", "location", "sector"),
)
NAME_TYPES = ("malware", "threat_actor", "tool")
NO_RELATION = "none"
RELATION_TYPES = (NO_RELATION, "uses", "targets", "exploits", "indicates")
INTENTS = ("benign", "phishing", "credential_sale", "mule_recruitment", "malware_offer")
# Each type has a tag that begins it and one that continues it. Tag 0 is outside.
TAGS = 1 + 2 * len(ENTITY_TYPES)


def begin_tag(entity_type: str) -> int:
    return 1 + 2 * ENTITY_TYPES.index(entity_type)


class Entity(msgspec.Struct, kw_only=True, omit_defaults=True):
    text: str = ""
    type: str = ""  # in a corpus, "a|b" leaves the choice open, and none at all serves relations alone
    start: int
    end: int
    value: str | None = None  # an indicator's plain form, or a technique's ATT&CK id


class Relation(msgspec.Struct):
    """Between two entities, by their places in the list."""

    head: int
    tail: int
    type: str


class Reading(msgspec.Struct):
    entities: list[Entity]
    relations: list[Relation]
    intent: str
    intent_probability: float


class Example(msgspec.Struct, forbid_unknown_fields=True):
    """What is left out is not learned from."""

    text: str
    entities: list[Entity] = []
    relations: list[Relation] = []
    intent: str | None = None
    complete: list[str] | None = None  # types whose every mention is marked; by default, those that the corpus uses
    techniques: list[Entity] = []  # phrases, each with an ATT&CK id as its value


def known_names(examples: Iterable[Example]) -> dict[str, str]:
    """Each name's commonest type. Whether a program is a tool or malware is a convention that context rarely shows."""
    votes: dict[str, Counter[str]] = defaultdict(Counter)
    for example in examples:
        for entity in example.entities:
            if entity.type in NAME_TYPES:
                votes[example.text[entity.start : entity.end].casefold()][entity.type] += 1
    return {name: types.most_common(1)[0][0] for name, types in votes.items()}
