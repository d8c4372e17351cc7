"""Gathers the facts of one document, whatever its format."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import xxhash

from ..core import clock
from ..core.errors import InvalidInput
from ..core.events import Indicator, Intel, Threat, ThreatLink
from ..core.fields import FURTHEST_AHEAD, LONGEST_ID, LONGEST_TEXT
from .brand import Brand
from .document import SEVERITIES, Document, Receipt
from .indicators import Local, host_of, kind_of, plain

FEED_CONFIDENCE = 80
_MOST_CAUSES, _MOST_WARNINGS = 100, 100
_CATEGORY_WORDS = {
    "anonymiser": r"tor|anonymi\w*|open prox(?:y|ies)|vpn",
    "botnet_controller": r"c2|c&c|cnc|botnet|command.and.control",
    "phishing": r"[ps][hm]ishing|phish",
    "fraud": r"fraud\w*|mules?|scams?",
    "malware": r"malware|trojans?|ransomware",
}
_CATEGORIES = {
    name: re.compile(f"(?<![a-z])(?:{words})(?![a-z])", re.IGNORECASE) for name, words in _CATEGORY_WORDS.items()
}


def category_in(words: str, otherwise: str) -> str:
    return next((name for name, pattern in _CATEGORIES.items() if pattern.search(words)), otherwise)


def _clean(text: str, longest: int = LONGEST_ID) -> str:
    return " ".join(text[: 2 * longest].encode(errors="replace").decode().split())[:longest]


class Findings:
    """`about` in its methods overrides the fields that every fact has."""

    def __init__(self, document: Document, brand: Brand) -> None:
        self.document, self.brand, self.receipt = document, brand, Receipt()
        self.digest, self.now = xxhash.xxh3_64_hexdigest(document.content), clock.now()
        self.usual: dict[str, Any] = {
            "time": self.now,
            "stamped": True,
            "source": document.source or document.name,
            "confidence": FEED_CONFIDENCE if document.confidence is None else document.confidence,
            "tlp": document.tlp,
            "seen_at": document.published,
        }
        self._threats: list[Threat] = []
        self._indicators: list[Indicator] = []
        self._links: dict[str, ThreatLink] = {}

    @contextmanager
    def reading(self, what: object) -> Iterator[None]:
        """What cannot be read is set aside with its cause, and the rest goes on."""
        try:
            yield
        except Local:
            self.receipt.ignored += 1
        except (ValueError, LookupError, TypeError, AttributeError, OverflowError, InvalidInput) as error:
            self.receipt.set_aside += 1
            if len(self.receipt.causes) < _MOST_CAUSES:
                self.receipt.causes.append(
                    _clean(f"{what}: {f'has no {error}' if isinstance(error, KeyError) else error}", 400)
                )

    def threat(
        self, id: str, type: str, name: str, aliases: Iterable[str] = (), description: str = "", **about: Any
    ) -> Threat:
        names = {"name": _clean(name), "aliases": [_clean(alias) for alias in aliases]}
        self._threats.append(
            Threat(
                id=_clean(id),
                type=type,
                description=_clean(description, LONGEST_TEXT) or None,
                **names,
                **self._with(about),
            )
        )
        self.warn(
            self._threats[-1],
            (f"names {own}" for own in self.brand.named_in(f"{name} {description}") if type == "report"),
        )
        return self._threats[-1]

    def named(self, type: str, name: str, aliases: Iterable[str] = (), **about: Any) -> Threat:
        """A threat that its source gives no id."""
        return self.threat(f"{type}:{about.get('external_id') or name.casefold()}", type, name, aliases, **about)

    def indicator(self, id: str, kind: str, text: str, category: str, report: Threat, **about: Any) -> Indicator:
        """A URL on a bare address lists that address too."""
        kind, value = plain(kind, text.encode(errors="replace").decode())
        host, category = host_of(kind, value), self.document.category or category
        fields = {
            "id": id,
            "category": category,
            "severity": SEVERITIES[category],
            "report": report.id,
            "title": report.name,
        }
        if imitates := self.brand.imitated_by(host):
            self.warn(report, [f"{host} imitates {imitates}"])
        self._indicators.append(
            found := Indicator(kind=kind, value=value, imitates=imitates, **fields, **self._with(about))
        )
        if kind == "url" and kind_of(host) == "ip":
            with self.reading(id):
                self.indicator(id, "ip", host, category, report, **about)
        return found

    def link(self, head: str, type: str, tail: str, id: str = "", **about: Any) -> None:
        id = id or "link:" + xxhash.xxh3_128_hexdigest(repr((self.usual["source"], head, type, tail)).encode())
        type = re.sub(r"\W", "_", _clean(type, 64), flags=re.ASCII)
        link = ThreatLink(id=_clean(id), head=head, tail=tail, type=type or "related_to", **self._with(about))
        self._links[link.key()] = link

    def warn(self, report: Threat, warnings: Iterable[str]) -> None:
        for warning in warnings:
            if len(report.warnings) < _MOST_WARNINGS and warning not in report.warnings:
                report.warnings.append(warning)
                self.receipt.warnings.append(warning)

    def facts(self) -> list[Intel]:
        """Ends come before their links."""
        return [*self._threats, *self._indicators, *self._links.values()]

    def _with(self, about: dict[str, Any]) -> dict[str, Any]:
        fields = self.usual | {name: value for name, value in about.items() if value is not None}
        if not 0 <= (fields["seen_at"] or 0) <= self.now + FURTHEST_AHEAD:
            raise ValueError("is dated before 1970, or in the future")
        return fields | {"source": _clean(fields["source"])} if "source" in about else fields
