"""From a document in any format to facts. The service runs this in an actor of its own."""

import gzip
import io
import json
import re
import threading
import zlib
from pathlib import Path
from typing import Any

from ..core.errors import InvalidInput
from ..core.events import Indicator, Intel
from ..core.home import Home
from .brand import Brand
from .document import Document, Receipt
from .fading import FAINTEST, HALF_LIFE, IP_HALF_LIFE
from .findings import Findings
from .formats.lists import is_list, read_list
from .formats.misp import read_misp
from .formats.prose import LONGEST_PROSE, Prose, from_html, from_pdf, read_prose
from .text.adapter import adapter_for
from .text.annotation import Reading
from .text.reader import Reader

LARGEST_UNPACKED = 400 * 2**20
_JSON = re.compile(r'\s*(?:\[\s*)?\{\s*"')


def _unpacked(document: Document) -> bytes:
    if not document.content.startswith(b"\x1f\x8b"):
        return document.content
    try:
        content = gzip.GzipFile(fileobj=io.BytesIO(document.content)).read(LARGEST_UNPACKED + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise InvalidInput("content", f"is a damaged gzip file: {error}") from None
    if len(content) > LARGEST_UNPACKED:
        raise InvalidInput("content", f"unpacks to over {LARGEST_UNPACKED // 2**20} MB")
    return content


def _opened(document: Document) -> Prose | str:
    """Plain text may still turn out to be JSON or a list."""
    content = _unpacked(document)
    if content.startswith(b"%PDF-"):
        return from_pdf(content)
    if re.search(r"\.x?html?(\.gz)?$", document.name.lower()) or re.match(
        rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype html|html)", content
    ):
        return from_html(content)
    try:
        if "\0" not in (text := content.decode("utf-8-sig")):
            return text.replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError:
        pass
    raise InvalidInput("content", "is neither UTF-8 text, HTML nor PDF. Save it as one of these")


def _read_json(findings: Findings, text: str) -> str:
    try:
        found: Any = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InvalidInput("content", f"is not valid JSON: {error}") from None
    found = found.get("objects", found.get("response", [found])) if isinstance(found, dict) else found
    items = found if isinstance(found, list) else [found]
    if any(isinstance(item, dict) and ("Event" in item or "info" in item) for item in items):
        read_misp(findings, items)
        return "misp"
    if items and not any(isinstance(item, dict) and "--" in str(item.get("id")) for item in items):
        raise InvalidInput("content", "is JSON, but neither STIX nor a MISP event")
    from .formats.stix import read_stix

    read_stix(findings, [item for item in items if not isinstance(item, dict) or item.get("type") != "bundle"])
    return "stix"


def _is_stale(indicator: Indicator, now: int) -> bool:
    half_lives = (now - (indicator.seen_at or now)) / (IP_HALF_LIFE if indicator.kind in ("ip", "cidr") else HALF_LIFE)
    return 0.5**half_lives < FAINTEST or (indicator.valid_until or now) < now


class Hub:
    def __init__(self, home: Home) -> None:
        self._home, self._lock = home, threading.Lock()
        self._loaded: tuple[tuple[Path, float], Reader] | None = None

    def reader(self) -> Reader:
        """Of the home's own adapter, as soon as `intel train` has written one."""
        adapter = adapter_for(self._home)
        with self._lock:
            if self._loaded is None or self._loaded[0] != (adapter, adapter.stat().st_mtime):
                self._loaded = (adapter, adapter.stat().st_mtime), Reader(adapter)
            return self._loaded[1]

    def extract(self, document: Document) -> Reading:
        opened = _opened(document)
        return self._read(document, opened if isinstance(opened, Prose) else Prose(opened), Brand.load(self._home))

    def mark_up(self, text: str) -> Reading:
        """Takes the text as it is, so that places in it hold."""
        return self._read(Document(name="", content=b""), Prose(text), Brand.load(self._home))

    def facts(self, document: Document) -> tuple[list[Intel], Receipt]:
        findings, opened = Findings(document, Brand.load(self._home)), _opened(document)
        if isinstance(opened, str) and (_JSON.match(opened) or ".json" in document.name.lower()):
            findings.receipt.format = _read_json(findings, opened)
        elif isinstance(opened, str) and is_list(opened):
            findings.receipt.format = "list"
            read_list(findings, opened)
        else:
            prose, findings.receipt.format = opened if isinstance(opened, Prose) else Prose(opened), "prose"
            if self._home.journal.exists():
                prose = prose._replace(title=self._home.cards().scrub(prose.title))
            read_prose(findings, prose, self._read(document, prose, findings.brand))
        facts = findings.facts()
        findings.receipt.stale = sum(isinstance(fact, Indicator) and _is_stale(fact, findings.now) for fact in facts)
        return facts, findings.receipt

    def _read(self, document: Document, prose: Prose, brand: Brand) -> Reading:
        if len(prose.text) > LONGEST_PROSE:
            raise InvalidInput("content", f"has over {LONGEST_PROSE:,} characters of prose. Send it in parts")
        return self.reader().read(prose.text, [document.source, prose.site, *brand.domains])
