"""What the pages are built from. Every value goes in as text, never as markup."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, contextmanager
from typing import Any
from urllib.parse import quote

from nicegui import html, ui

from ...core.errors import Forbidden, RingfenceError, Unavailable
from .backend import Caller
from .login import Visit

PAGE_SECONDS = 60
BLUE, RED, AMBER, GREY = "#2563c9", "#c8302b", "#e8890c", "#9aa5b1"
_PAGES = {"Overview": "/", "Queue": "/queue", "Staff": "/staff", "Intel": "/intel", "Models": "/models"}
_HIGH, _MIDDLE = 80, 40


async def fetch[Value](visit: Visit, read: Callable[[Caller], Value]) -> Value:
    """In a thread, and only while the log-in and its key hold."""
    return await asyncio.to_thread(read, visit.caller())


@contextmanager
def reporting() -> Iterator[None]:
    """Around what a click or a timer does."""
    try:
        yield
    except Forbidden:
        ui.navigate.reload()  # which leads to the log-in
    except RingfenceError as error:
        ui.notify(str(error), type="warning" if isinstance(error, Unavailable) else "negative")


def every(seconds: float, update: Callable[[], Awaitable[None]]) -> None:
    async def tick() -> None:
        with reporting():
            await update()

    ui.timer(seconds, tick, immediate=False)


@asynccontextmanager
async def frame(visit: Visit, title: str, section: str = "") -> AsyncIterator[None]:
    ui.page_title(f"{title} · Ringfence")
    ui.add_head_html('<link rel="stylesheet" href="/style.css">')
    ui.colors(primary=BLUE, negative=RED)
    with html.header().classes("bar"):
        link("Ringfence", "/").classes("brand")
        with html.nav():
            for name, path in _PAGES.items():
                link(name, path).classes("here" * (name == (section or title)))
        with html.form().props("method=post action=/logout"):
            html.span(visit.name)
            html.button("Log out")
    with box("page"):
        if visit.backend.home.is_demo:
            ui.label("This is a demo. The bank and all its figures are simulated.").classes("muted")
        try:
            yield
        except RingfenceError as error:
            ui.label(str(error)).classes("notice")


def link(text: str, target: str) -> ui.element:
    anchor = html.a(text)
    anchor.props["href"] = target
    return anchor


def case_url(id: str, page: str = "case") -> str:
    return f"/{page}?id={quote(id, safe='')}"


def box(classes: str) -> ui.element:
    return html.div().classes(classes)


def card(title: str, note: str = "") -> ui.element:
    with box("card") as outer, html.div():
        html.h2(title)
        if note:
            ui.label(note).classes("muted")
    return outer


def empty(text: str) -> None:
    ui.label(text).classes("empty")


def figure(name: str, value: str, note: str = "", unit: str = "") -> None:
    with box("card"):
        ui.label(name).classes("muted")
        with box("figure"):
            html.span(value)
            html.small(unit)
        ui.label(note).classes("muted")


def words(code: str | None) -> str:
    return (code or "").replace("step_up", "step-up").replace("cash_out", "cash-out").replace("_", " ")


def tag(code: str | None) -> None:
    if code:
        html.span(words(code)).classes("tag").classes(code if code.isidentifier() else "")


def risk_tag(risk: float | None) -> None:
    if risk is not None:
        html.span(f"{risk:.0f}").classes(f"tag {'high' if risk >= _HIGH else 'middle' if risk >= _MIDDLE else ''}")


def button(text: str, on_click: Callable[[], Any], look: str = "outline", icon: str | None = None) -> ui.button:
    return ui.button(text, on_click=on_click, icon=icon).props(f"no-caps {look}")


def table(
    columns: Mapping[str, str], rows: Sequence[Sequence[Any]], if_none: str, classes: str = ""
) -> list[ui.element]:
    """`columns` has each heading's classes. A cell is text, or a function that draws it. Returns the rows."""
    if not rows:
        empty(if_none)
        return []
    drawn = []
    with box(f"table {classes}"), html.table():
        with html.tr():
            for heading, look in columns.items():
                html.th(heading).classes(look)
        for cells in rows:
            with html.tr() as row:
                for cell, look in zip(cells, columns.values(), strict=True):
                    with html.td("" if cell is None or callable(cell) else str(cell)).classes(look):
                        if callable(cell):
                            cell()
            drawn.append(row)
    return drawn
