"""The cases, by the money at risk."""

from nicegui import html, ui

from ....cases.case_file import minute_of, money_text
from ....cases.queue import CASE_KINDS, STATUSES, CaseRow, Queue, read_queue
from ....core.words import counted
from ..login import Visitor
from ..parts import (
    PAGE_SECONDS,
    box,
    button,
    case_url,
    empty,
    every,
    fetch,
    frame,
    link,
    reporting,
    risk_tag,
    tag,
    words,
)

_ROWS, _POLL_SECONDS, _ANY = 25, 2, "any"
TITLES = {
    "ring": "Ring",
    "account": "Account",
    "victim_report": "Reported by",
    "staff": "Employee",
    "threat": "Indicator",
    "brand": "Brand warning:",
}
_HEADINGS = {"Case": "", "Money at risk": "number", "Risk": "number", "Alerts": "number"}
_HEADINGS |= dict.fromkeys(("Status", "Assignee", "Opened, UTC"), "")


def _row(case: CaseRow) -> None:
    with link("", case_url(case.id)).classes("case"):
        with html.div():
            ui.label(f"{TITLES.get(case.kind or '', 'Case')} {case.subject or case.id}").classes("title")
            shape = f" · {case.ring.shape.replace('_', '-')}, {counted(case.ring.size, 'account')}" if case.ring else ""
            ui.label(case.id + shape).classes("muted")
        ui.label("" if case.money_at_risk is None else money_text(case.money_at_risk, case.currency)).classes(
            "money number"
        )
        with box("number"):
            risk_tag(case.risk)
        ui.label(f"{case.alerts:,}").classes("wide number")
        with box("wide"):
            tag(case.status)
        ui.label(case.assignee or "").classes("wide")
        ui.label(minute_of(case.opened) if case.opened else "").classes("wide muted")


def _cases(queue: Queue, searched: bool, filtered: bool) -> None:
    if queue.cases:
        with box("case head muted"):
            for heading, look in _HEADINGS.items():
                ui.label(heading).classes(look)
        for case in queue.cases:
            _row(case)
    elif queue.found:
        empty(f"The {words(queue.found[0].kind)} {queue.found[0].id} is known, and is in no such case.")
    else:
        empty(
            "Nothing has this id." if searched else "No case fits these filters." if filtered else "The queue is clear."
        )


@ui.page("/queue", response_timeout=PAGE_SECONDS)
async def queue_page(visit: Visitor, q: str = "", status: str = "", kind: str = _ANY, who: str = _ANY) -> None:
    async with frame(visit, "Queue"):
        offset, asked, shown = 0, 0, None

        async def load(move: int | None = None) -> None:
            """With no `move`, from the top."""
            nonlocal offset, asked, shown
            offset, asked = 0 if move is None else max(offset + move, 0), (own := asked + 1)
            text, chosen = search.value or "", {name: select.value for name, select in filters.items()}
            given = {name: None if value == _ANY else value for name, value in chosen.items()}
            given["assignee"] = {"me": visit.name, "nobody": ""}.get(given.pop("who") or "")
            queue = await fetch(
                visit,
                lambda c: read_queue(c.backend.store, c.backend.cards, **given, text=text, offset=offset, limit=_ROWS),
            )
            if own != asked or (queue, chosen, text) == shown:  # a later question has overtaken it, or nothing is new
                return
            if offset and not queue.cases:
                return await load(-_ROWS)
            shown = queue, chosen, text
            with rows.clear():
                _cases(queue, bool(text.strip()), chosen != {"status": "open", "kind": _ANY, "who": _ANY})
            count.text = counted(queue.total, "case")
            place.text = f"{offset + 1:,} to {offset + len(queue.cases):,} of {queue.total:,}"
            pages.set_visibility(queue.total > _ROWS)
            back.set_enabled(offset > 0)
            on.set_enabled(offset + _ROWS < queue.total)

        async def change(move: int | None = None) -> None:
            with reporting():
                await load(move)
                # Never the search, which may be a card number.
                ui.navigate.history.replace(
                    "/queue?" + "&".join(f"{name}={own.value}" for name, own in filters.items())
                )

        async def seek() -> None:
            filters["status"].value = _ANY if search.value else "open"
            await change()

        with box("line"):
            html.h1("Queue")
            count = ui.label().classes("muted")
        with box("line filters"):
            search = ui.input(placeholder="Any id: case, account, payment, device, IP, card…", value=q, on_change=seek)
            with search.props("outlined dense clearable debounce=300").classes("grow").add_slot("prepend"):
                ui.icon("search")
            choices = {
                "status": ("Status", STATUSES, status or (_ANY if q else "open")),
                "kind": ("Kind", CASE_KINDS, kind),
                "who": ("Assignee", ("me", "nobody"), who),
            }
            filters = {
                name: ui.select(
                    {option: words(option) for option in (_ANY, *options)},
                    label=label,
                    value=value if value in options else _ANY,
                    on_change=lambda: change(),
                ).props("outlined dense")
                for name, (label, options, value) in choices.items()
            }
        rows = box("card cases")
        with box("line") as pages:
            place = ui.label().classes("muted grow")
            back, on = button("Previous", lambda: change(-_ROWS)), button("Next", lambda: change(_ROWS))
        await load()
        every(_POLL_SECONDS, lambda: load(0))
