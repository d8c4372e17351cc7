"""Reports, posts, pastes and chats: their text, and the facts in it."""

import io
import logging
import re
from contextlib import suppress
from typing import NamedTuple

from ...core.errors import InvalidInput
from ...core.fields import parse_time
from ..findings import Findings, category_in
from ..text.annotation import Entity, Reading
from ..text.patterns import INDICATOR_TYPES

LONGEST_PROSE = 2_000_000  # characters
# An offer or a lure is a criminal's own word.
REPORT_CONFIDENCE, POST_CONFIDENCE = 60, 30
_BLOCKS = "p div br li tr td th h1 h2 h3 h4 h5 h6 pre blockquote section article dt dd"
_THREAT_TYPES = {name: name for name in ("malware", "threat_actor", "tool", "organisation", "location", "sector")}
_THREAT_TYPES |= {"bank": "organisation"}
_NEARBY = 160


class Prose(NamedTuple):
    text: str
    title: str = ""
    site: str = ""  # the publisher's own
    published: str = ""


def from_html(content: bytes | str) -> Prose:
    from bs4 import BeautifulSoup

    page = BeautifulSoup(content, "html.parser")

    def first(selector: str) -> str:
        return (
            str(tag.get("content") or tag.get("href") or tag.get_text()) if (tag := page.select_one(selector)) else ""
        )

    about = (
        first("title"),
        first('link[rel="canonical"], meta[property="og:url"]'),
        first('meta[property="article:published_time"]'),
    )
    for tag in page.select("head, script, style, nav, footer, noscript, template"):
        tag.decompose()
    for tag in page.find_all(_BLOCKS.split()):
        tag.insert(0, "\n")
        tag.append("\n")
    return Prose(
        re.sub(r"\n{3,}", "\n\n", "\n".join(" ".join(line.split()) for line in page.get_text().split("\n"))).strip(),
        *about,
    )


def from_pdf(content: bytes) -> Prose:
    from pypdf import PdfReader

    logging.getLogger("pypdf").setLevel(logging.ERROR)
    try:
        reader = PdfReader(io.BytesIO(content))
        prose = Prose(
            "\n\n".join(page.extract_text() for page in reader.pages),
            str(reader.metadata.title or "") if reader.metadata else "",
        )
    except Exception as error:  # a damaged file fails in many ways
        raise InvalidInput("content", f"is a PDF that cannot be read: {error}") from None
    if not prose.text.strip():
        raise InvalidInput("content", "is a PDF with no text. If it is a scan, put it through OCR first")
    return prose


def _category(text: str, entity: Entity, intent: str) -> str:
    if entity.type in ("iban", "wallet", "phone"):
        return "fraud"
    before, after = text[max(entity.start - _NEARBY, 0) : entity.start], text[entity.end : entity.end + _NEARBY]
    sentence = re.split(r"[.!?]\s|\n\n", before)[-1] + " " + re.split(r"[.!?]\s|\n", after)[0]
    return category_in(sentence, "phishing" if intent == "phishing" else "malicious")


def read_prose(findings: Findings, prose: Prose, reading: Reading) -> None:
    """The text itself is not stored: a paste may be full of card numbers."""
    if findings.document.confidence is None:
        findings.usual["confidence"] = REPORT_CONFIDENCE if reading.intent == "benign" else POST_CONFIDENCE
    if marked := re.search(r"\bTLP ?: ?(RED|AMBER\+STRICT|AMBER|GREEN|WHITE|CLEAR)\b", prose.text):
        findings.usual["tlp"] = marked[1].lower().replace("white", "clear")
    with suppress(InvalidInput):
        findings.usual["seen_at"] = findings.document.published or min(
            parse_time("date", prose.published), findings.now
        )
    report = findings.threat(
        f"report:{findings.digest}", "report", prose.title.strip() or findings.document.name, intent=reading.intent
    )
    findings.warn(report, (f"names {name}" for name in findings.brand.named_in(prose.text)))
    ids: dict[tuple[str, str], str] = {}
    for entity in reading.entities:
        if (key := (entity.type, entity.value or entity.text)) not in ids:
            with findings.reading(entity.text):
                if entity.type in INDICATOR_TYPES:
                    category = _category(prose.text, entity, reading.intent)
                    ids[key] = findings.indicator(f"{report.id}:{key[1]}", *key, category, report).id
                elif entity.value or entity.type in _THREAT_TYPES:
                    ids[key] = findings.named(
                        _THREAT_TYPES.get(entity.type, entity.type), key[1], external_id=entity.value
                    ).id
                    findings.link(report.id, "mentions", ids[key])
    for relation in reading.relations:
        ends = (reading.entities[relation.head], reading.entities[relation.tail])
        head, tail = (ids.get((end.type, end.value or end.text)) for end in ends)
        if head and tail:
            findings.link(head, relation.type, tail)
