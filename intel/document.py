"""A feed or report as it is handed in, and the receipt for it."""

from collections import Counter
from collections.abc import Sequence
from pathlib import PurePosixPath

import msgspec

from ..core import clock
from ..core.errors import InvalidInput
from ..core.events import Indicator, Threat, ThreatLink
from ..core.fields import FURTHEST_AHEAD, LONGEST_ID, Fields, as_text, parse_time

LARGEST_DOCUMENT = 60 * 2**20
TLP = ("clear", "green", "amber", "amber+strict", "red")
# How much a match weighs, before confidence and age.
SEVERITIES = {
    "botnet_controller": 1.0,
    "fraud": 1.0,
    "malware": 0.9,
    "phishing": 0.9,
    "malicious": 0.8,
    "block_list": 0.6,
    "anomalous": 0.4,
    "anonymiser": 0.25,
    "benign": 0.0,
}


class Document(msgspec.Struct, kw_only=True):
    name: str
    content: bytes
    source: str = ""
    confidence: int | None = None
    tlp: str | None = None
    published: int | None = None
    category: str | None = None


class Receipt(msgspec.Struct):
    format: str = ""
    indicators: int = 0
    threats: int = 0
    links: int = 0
    already_known: int = 0
    set_aside: int = 0
    causes: list[str] = []
    ignored: int = 0
    stale: int = 0
    warnings: list[str] = []

    def count(self, facts: Sequence[object], new: Sequence[object]) -> None:
        added = Counter(type(fact) for fact, is_new in zip(facts, new, strict=True) if is_new is True)
        self.indicators += added[Indicator]
        self.threats += added[Threat]
        self.links += added[ThreatLink]
        self.already_known += len(facts) - added.total()


def tlp_of(marking: str) -> str | None:
    name = marking.lower().removeprefix("tlp").strip(":-_ ").replace("white", "clear")
    return name if name in TLP else None


def document_from(fields: Fields) -> Document:
    name, source, tlp, category = (as_text(fields.get(field)) for field in ("name", "source", "tlp", "category"))
    content, confidence, published = fields.get("content") or b"", fields.get("confidence"), fields.get("published")
    if not 0 < len(content) <= LARGEST_DOCUMENT:
        raise InvalidInput("content", f"must not be empty, or over {LARGEST_DOCUMENT // 2**20} MB")
    if max(len(name or ""), len(source or "")) > LONGEST_ID:
        raise InvalidInput("name", f"and source must have at most {LONGEST_ID} characters")
    if confidence is not None and not 0 <= confidence <= 100:
        raise InvalidInput("confidence", "must be from 0 to 100")
    if tlp and not tlp_of(tlp):
        raise InvalidInput("tlp", f"must be one of {', '.join(TLP)}")
    if category and category not in SEVERITIES:
        raise InvalidInput("category", f"must be one of {', '.join(SEVERITIES)}")
    if (
        published is not None
        and not 0 <= (published := parse_time("published", published)) <= clock.now() + FURTHEST_AHEAD
    ):
        raise InvalidInput("published", "is before 1970, or more than a day in the future")
    return Document(
        name=PurePosixPath(name or "unnamed").name,
        content=content,
        source=source or "",
        confidence=confidence,
        tlp=tlp and tlp_of(tlp),
        published=published,
        category=category,
    )
