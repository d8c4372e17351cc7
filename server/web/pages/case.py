"""One case: its money as a graph, its members, its events, its notes, and the verdict."""

import time
from functools import partial
from typing import Any

from fastapi import Response
from fastapi.responses import HTMLResponse, PlainTextResponse
from nicegui import app, html, ui

from ....cases import queue
from ....cases.case_file import CaseEvent, CaseFile, Member, minute_of, money_text, read_case
from ....cases.prose import from_template, recommended_actions
from ....cases.report import report_path
from ....core.errors import RingfenceError
from ....graph.drawing import COLOURS
from ....proto import ringfence_pb2 as pb
from ..backend import Caller
from ..login import Visit, Visitor
from ..parts import (
    PAGE_SECONDS,
    box,
    button,
    card,
    case_url,
    fetch,
    frame,
    link,
    reporting,
    risk_tag,
    table,
    tag,
    words,
)
from ..rest import as_csv
from .evidence import show_evidence
from .flow_panel import FlowPanel
from .queue import TITLES

_SETTLE_SECONDS = 5
_MOST_LISTED = 60


class CaseView:
    def __init__(self, visit: Visit, case: CaseFile) -> None:
        self._visit, self._case = visit, case
        self._victims = {member.account for member in case.members if member.role == "victim"}

    async def draw(self) -> None:
        case, prose = self._case, from_template(self._case)
        self._head = box("line")
        self._draw_head()
        ui.label(f"{prose.summary} {prose.risk_assessment}").classes("text")
        with box("split"):
            with box("stack"):
                self._flow = FlowPanel(self._visit, case, self._victims) if case.payments else None
                evidence = box("stack")
                if case.events:
                    self._draw_events(evidence)
                else:
                    self._draw_actions()
            with box("stack"):
                if case.members:
                    self._draw_members()
                if case.events:
                    self._draw_actions()
                await self._draw_notes()
        if case.events:
            await self._choose(case.riskiest or case.events[-1], evidence)

    def _draw_head(self) -> None:
        case = self._case
        with self._head.clear():
            html.h1(f"{TITLES.get(case.kind, 'Case')} {next(iter(case.subjects), None) or case.id}")
            tag(case.status)
            risk_tag(case.risk)
            closed = case.closed_by and case.status in ("confirmed", "dismissed")
            ui.label(case.id + f" · by {case.closed_by}" * bool(closed)).classes("muted grow")
            with box("line verdict"):
                if case.merged_into:
                    link(f"Go to {case.merged_into}", case_url(case.merged_into))
                    return
                if case.status != "open":
                    button("Next case", self._next, "unelevated")
                if case.status != "dismissed":
                    button("Dismiss", partial(self._judge, False))
                if case.status != "confirmed" and case.kind == "account":
                    button("Confirm: victim", partial(self._judge, True), "unelevated color=negative")
                    button("Confirm: mule", partial(self._judge, True, "laundering"), "unelevated color=negative")
                elif case.status != "confirmed":
                    button("Confirm fraud", partial(self._judge, True), "unelevated color=negative")

    async def _judge(self, fraud: bool, fraud_type: str = "") -> None:
        case, wanted = self._case, "confirmed" if fraud else "dismissed"
        others = [member.account for member in case.members if member.account not in self._victims]
        verdict = pb.Verdict(
            subject="case", id=case.id, fraud=fraud, fraud_type=fraud_type, victims=self._victims, not_victims=others
        )

        def give(caller: Caller) -> int:
            # A verdict is on what was seen.
            seen = {event.seq for event in case.events}
            if any(event.seq not in seen for event in read_case(caller.backend.store, case.id).events):
                raise RingfenceError("The case has grown since this page was opened. Reload it, and look again")
            labels, until = caller.client.judge(verdict), time.monotonic() + _SETTLE_SECONDS
            while read_case(caller.backend.store, case.id, 0).status != wanted and time.monotonic() < until:
                time.sleep(0.1)
            return labels

        with self._head, reporting():
            labels = await fetch(self._visit, give)
            case.status, case.closed_by = wanted, self._visit.name
            ui.notify(f"{wanted.capitalize()}. Labels recorded: {labels}", type="positive")
            self._draw_head()

    async def _next(self) -> None:
        with reporting():
            found = await fetch(
                self._visit, lambda c: queue.read_queue(c.backend.store, c.backend.cards, limit=queue.MOST_ROWS)
            )
            free = (row for row in found.cases if row.id != self._case.id and row.assignee in (None, self._visit.name))
            ui.navigate.to(next((case_url(row.id) for row in free), "/queue"))

    def _draw_members(self) -> None:
        def account(member: Member) -> None:
            with box("line").style("flex-wrap: nowrap"):
                html.span().classes("dot").style(f"flex: none; background: {COLOURS[member.role]}")
                with html.div():
                    ui.label(member.account)
                    ui.label(words(member.role) + f" · {member.bank}" * bool(member.bank)).classes("muted")

        def victim(member: Member) -> None:
            def toggle(change: Any) -> None:
                (self._victims.add if change.value else self._victims.discard)(member.account)
                if self._flow:
                    self._flow.redraw()

            ui.checkbox(value=member.account in self._victims, on_change=toggle).props("dense").props["aria-label"] = (
                f"{member.account} is a victim"
            )

        with card("Members", "A victim is never marked or frozen. Correct this before you confirm."):
            rows = [
                (partial(account, m), money_text(m.holding, self._case.currency), partial(victim, m))
                for m in self._case.members[:_MOST_LISTED]
            ]
            table({"Account": "", "Holding": "number", "Victim": "number"}, rows, "", "short")
            if (more := len(self._case.members) - _MOST_LISTED) > 0:
                ui.label(f"And {more:,} more. The verdict and the freeze list cover them too.").classes("muted")

    def _draw_events(self, evidence: ui.element) -> None:
        case, riskiest = self._case, self._case.riskiest
        listed = sorted(case.events, key=lambda event: event is riskiest)[-_MOST_LISTED:]
        listed.sort(key=lambda event: (event.time, event.seq))
        columns = {
            "Time, UTC": "",
            "Id": "wide",
            "From": "wide",
            "To": "wide",
            "Amount": "number",
            "Score": "number",
            "Action": "",
        }
        rows = [
            (e.when, e.id, e.doer, e.payee, e.amount, partial(risk_tag, e.score), partial(tag, e.action))
            for e in listed
        ]
        some = f" These are {len(listed)} of {case.event_count:,}." * (case.event_count > len(listed))
        with card("Timeline", f"Choose a row for its reasons.{some}"):
            self._rows = dict(zip((event.seq for event in listed), table(columns, rows, "", "short"), strict=True))
        for event in listed:
            self._rows[event.seq].classes("choice").on("click", partial(self._choose, event, evidence))

    async def _choose(self, event: CaseEvent, evidence: ui.element) -> None:
        for seq, row in self._rows.items():
            row.classes(add="chosen") if seq == event.seq else row.classes(remove="chosen")
        with reporting():
            await show_evidence(self._visit, event, evidence)

    def _draw_actions(self) -> None:
        case, names = (
            self._case,
            sorted({*self._visit.backend.investigators(), self._case.assignee or self._visit.name}),
        )

        async def assign(change: Any) -> None:
            with reporting():
                await fetch(self._visit, lambda caller: queue.assign(caller.backend.store, case.id, change.value))

        def copy() -> None:
            ui.clipboard.write(queue.case_cypher(case.id))
            cypher.set_visibility(True)

        def freeze() -> None:
            rows = [
                {
                    "account": m.account,
                    "bank": m.bank,
                    "role": m.role.replace("victim", "mule"),
                    "holding": m.holding,
                    "currency": case.currency,
                }
                for m in case.members
                if m.account not in self._victims
            ]
            ui.download.content(
                as_csv(rows), report_path(self._visit.backend.home, case.id, "-freeze.csv").name, "text/csv"
            )

        with card("What to do"):
            for action in recommended_actions(case):
                ui.label(action).classes("text")
            ui.select(names, label="Assignee", value=case.assignee, clearable=True, on_change=assign).props(
                "outlined dense"
            )
            with box("line"):
                ui.button("Report", icon="description").props("no-caps outline target=_blank").props["href"] = case_url(
                    case.id, "report"
                )
                button("Copy as Cypher", copy, icon="content_copy")
                if case.members:
                    button("Freeze list", freeze, icon="download")
            cypher = html.pre(queue.case_cypher(case.id)).classes("text")
            cypher.set_visibility(False)

    async def _draw_notes(self) -> None:
        async def show() -> None:
            notes = await fetch(self._visit, lambda caller: queue.read_notes(caller.backend.store, self._case.id))
            with written.clear():
                for note in notes:
                    with html.div():
                        ui.label(f"{note.author} · {minute_of(note.time)} UTC").classes("muted")
                        ui.label(note.text).classes("text")

        async def add() -> None:
            with reporting():
                text = draft.value or ""
                await fetch(
                    self._visit,
                    lambda c: queue.add_note(c.backend.store, self._case.id, text, c.key.name, c.backend.cards),
                )
                draft.value = ""
                await show()

        with card("Notes"):
            written = box("stack").style("gap: 8px")
            draft = ui.textarea(placeholder="Add a note").props("outlined dense autogrow")
            with html.div():
                button("Save note", add)
        await show()


@ui.page("/case", response_timeout=PAGE_SECONDS)
async def case_page(visit: Visitor, id: str = "") -> None:
    async with frame(visit, "Case", "Queue"):
        await CaseView(visit, await fetch(visit, lambda caller: read_case(caller.backend.store, id))).draw()


@app.get("/report")
def report_page(visit: Visitor, id: str = "") -> Response:
    try:
        page = visit.caller().client.report(id).html
    except RingfenceError as error:
        return PlainTextResponse(str(error), 404)
    return HTMLResponse(page, headers={"content-security-policy": "default-src 'none'; style-src 'unsafe-inline'"})
