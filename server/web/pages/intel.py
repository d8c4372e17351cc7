"""Threat intelligence: where it comes from, what it matches, and a place to paste a report."""

import asyncio
from functools import partial
from urllib.parse import quote, urlsplit

from nicegui import html, ui

from ....cases.case_file import minute_of
from ....cases.queries import run_query
from ....core.errors import InvalidInput
from ....cypher import statement
from ....intel.taxii import known_feeds
from ....intel.text.annotation import NAME_TYPES, Reading
from ....intel.text.patterns import INDICATOR_TYPES
from ....proto import ringfence_pb2 as pb
from ..login import Visit, Visitor
from ..parts import PAGE_SECONDS, box, button, card, fetch, frame, link, reporting, risk_tag, table, words

_ROWS, _LONGEST_PASTE = 15, 50_000
_TRUST = {60: "A vendor's report", 30: "An unverified post"}


def _marked(text: str, reading: Reading) -> None:
    ui.label(f"Intent: {words(reading.intent)} ({reading.intent_probability:.0%})").classes("muted")
    with box("text marked"):
        at = 0
        for entity in sorted(reading.entities, key=lambda entity: entity.start):
            if entity.start >= at:
                html.span(text[at : entity.start])
                look = "indicator" if entity.type in INDICATOR_TYPES else "bad" * (entity.type in NAME_TYPES)
                with html.mark().classes(look):
                    html.span(text[entity.start : (at := entity.end)])
                    html.small(words(entity.type))
        html.span(text[at:])
    for relation in reading.relations:
        ui.label(
            f"{reading.entities[relation.head].text} {relation.type} {reading.entities[relation.tail].text}"
        ).classes("muted")


def _paste(visit: Visit) -> None:
    def pasted() -> str:
        if not 0 < len(text := (draft.value or "").strip()) <= _LONGEST_PASTE:
            raise InvalidInput(
                "The text", f"must have 1 to {_LONGEST_PASTE:,} characters. For more, use: ringfence intel add"
            )
        return text

    async def read() -> None:
        with reporting():
            text = pasted()
            reading = await fetch(visit, lambda caller: caller.client.read_text(text))
            with result.clear():
                _marked(text, reading)

    async def add() -> None:
        with reporting():
            text, source = pasted(), f"pasted by {visit.name}"
            name = " ".join(text.replace("/", " ").split()[:8])[:80]
            document = pb.IntelDocument(name=f"{name}…", content=text.encode(), source=source, confidence=trust.value)
            receipt = await fetch(visit, lambda caller: caller.client.add_intel(document))
            ui.notify(
                f"Added. Indicators: {receipt.indicators}. Already known facts: {receipt.already_known}",
                type="positive",
            )

    with card("Read a report", "Marking it up stores nothing. Adding it changes scores at once."):
        draft = ui.textarea(placeholder="Paste a report, post or message").props("outlined rows=5")
        with box("line"):
            button("Mark up", read, "unelevated")
            box("grow")
            trust = ui.select(_TRUST, value=min(_TRUST)).props("outlined dense")
            button("Add as intelligence", add)
        result = box("stack").style("gap: 6px")


@ui.page("/intel", response_timeout=PAGE_SECONDS)
async def intel_page(visit: Visitor) -> None:
    async with frame(visit, "Intel"):
        documents, matches, warnings = await asyncio.gather(
            fetch(visit, lambda caller: caller.backend.store.read(statement("console/documents"), limit=_ROWS)),
            fetch(visit, lambda caller: run_query(caller.backend.store, "threat_matches", {"limit": _ROWS}).rows),
            fetch(visit, lambda caller: run_query(caller.backend.store, "brand_warnings", {"limit": _ROWS}).rows),
        )
        html.h1("Threat intelligence")
        with box("halves").style("align-items: start"):
            with box("stack"):
                _paste(visit)
                with card("Feeds and reports", "The latest first"):
                    rows = [
                        (d["title"], d["source"], d["time"] and minute_of(d["time"])[:10], f"{d['mentions']:,}")
                        for d in documents
                    ]
                    columns = {"Document": "", "Source": "wide", "Dated": "number", "Facts": "number"}
                    table(columns, rows, "Nothing has been added yet. Paste a report, or run: ringfence intel add")
                    for feed in known_feeds(visit.backend.home):
                        cursor = max(feed.cursors.values(), default="its start")[:16].replace("T", " ")
                        ui.label(f"TAXII at {urlsplit(feed.url).hostname}, read up to {cursor}").classes("muted")
            with box("stack"):
                with card("Matches at the bank"):
                    rows = [
                        (
                            partial(link, m["value"], f"/queue?q={quote(m['value'], safe='')}"),
                            words(m["category"]),
                            m["report"],
                            partial(risk_tag, m["threatRisk"]),
                        )
                        for m in matches
                    ]
                    table(
                        {"Seen": "", "Listed as": "", "In": "wide", "Risk": "number"},
                        rows,
                        "No indicator matches anything at the bank.",
                    )
                with card("Latest indicators"):
                    latest = [indicator for document in documents for indicator in document["indicators"]][:_ROWS]
                    rows = [(i["value"], i["kind"], words(i["category"]), i["confidence"]) for i in latest]
                    table(
                        {"Value": "", "Kind": "wide", "Category": "", "Confidence": "number wide"},
                        rows,
                        "There are no indicators yet.",
                    )
                with card("The bank's brand"):
                    rows = [(warning["report"], "; ".join(warning["warnings"] or [])) for warning in warnings]
                    table(
                        {"Document": "", "Warning": ""},
                        rows,
                        "No document names the bank, or a look-alike of its domain.",
                    )
