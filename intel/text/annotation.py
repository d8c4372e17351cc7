"""Marked-up text: what the reader returns, and what it learns from."""

import msgspec

ENTITY_TYPES = (
    *("malware", "threat_actor", "tool", "technique", "vulnerability"),
    *("bank", "organisation", "system", "artefact", "location", "sector"),
)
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
