"""A case's graph, with its slider."""

import asyncio
from typing import Any

from nicegui import html, ui

from ....cases.case_file import CaseFile
from ....cases.entities import neighbours
from ....graph.drawing import COLOURS
from .. import charts
from ..flow import Flow
from ..login import Visit
from ..parts import GREY, box, card, fetch, reporting, words

_FRAME_SECONDS = 0.8


class FlowPanel:
    def __init__(self, visit: Visit, case: CaseFile, victims: set[str]) -> None:
        """`victims` is the page's own set, which changes as the investigator corrects it."""
        self._visit, self._case, self._victims, self._flow = visit, case, victims, Flow(case)
        count = len(case.payments)
        with card("Flow of money", "Click a node for its other contacts. Scroll to zoom, and drag to move."):
            self._chart = charts.chart(self._flow.options(count, self._victims))
            self._chart.style(f"height: {self._flow.height}px")
            self._chart.on("componentClick", self._expand, ["data", "dataType"])
            with box("line muted"):
                for role in dict.fromkeys(
                    [*(dot.kind for dot in self._flow.dots.values()), *["victim"] * bool(self._case.ring)]
                ):
                    html.span().classes("dot").style(f"background: {COLOURS.get(role, GREY)}")
                    html.span(words(role.lower())).style("margin: 0 8px 0 -4px")
            with box("line").style("flex-wrap: nowrap; gap: 16px; padding-right: 10px"):
                self._play = ui.button(icon="play_arrow", on_click=self._replay).props('round flat aria-label="Replay"')
                self._slider = ui.slider(min=0, max=count, value=count, on_change=self.redraw).props(
                    "markers" * (count < 40)
                )
            self._moment = ui.label().classes("muted text")
            self._playing = False
        self.redraw()

    def redraw(self) -> None:
        payments = self._case.payments
        shown = min(max(int(self._slider.value or 0), 0), len(payments))
        self._chart.options.update(self._flow.options(shown, self._victims))
        last = payments[shown - 1]
        step = f"{last.when} UTC: {last.doer or 'cash'} paid {last.payee or 'cash'} {last.amount}"
        self._moment.text = f"Payment {shown} of {len(payments)} · {step}" if shown else "Before the first payment"

    async def _replay(self) -> None:
        self._playing, count = not self._playing, len(self._case.payments)
        if self._playing and self._slider.value == count:
            self._slider.value = 0
        while self._playing and (self._slider.value or 0) < count and not self._slider.is_deleted:
            self._play.icon, self._slider.value = "pause", (self._slider.value or 0) + 1
            await asyncio.sleep(_FRAME_SECONDS)
        self._playing, self._play.icon = False, "play_arrow"

    async def _expand(self, click: Any) -> None:
        key = click.args["data"].get("id") if click.args.get("dataType") == "node" else None
        if key in self._flow.dots and not key.startswith("cash:"):
            with reporting():
                found = await fetch(self._visit, lambda caller: neighbours(caller.backend.store, *key.split(":", 1)))
                if not self._flow.expand(key, found):
                    ui.notify("It has no further recent contacts")
                self.redraw()
