"""Why one event of a case scored as it did: its reasons, its person's past, and any path to a threat."""

import asyncio
from collections.abc import Sequence

from nicegui import html, ui

from ....cases.case_file import CaseEvent
from ....cases.entities import PastEvent, ThreatPath, past_of, threat_paths
from ....core.decision import Decision, Reason
from .. import charts
from ..login import Visit
from ..parts import BLUE, RED, box, card, empty, fetch, risk_tag, tag, words

_MEASURES = {"transaction": "Amount", "session": "Hour of log-in, UTC", "staff_session": "Megabytes"}


def _sentence(text: str) -> str:
    return text[:1].upper() + text[1:]


def _bars(reasons: Sequence[Reason]) -> None:
    """As text beside bars, because a chart's own labels cannot wrap on a phone."""
    low, high = (bound(0, *(reason.contribution for reason in reasons)) for bound in (min, max))
    for reason in reasons:
        with box("reason"):
            ui.label(_sentence(reason.text))
            with box("track"):
                start, width = (
                    100 * value / (high - low or 1)
                    for value in (min(reason.contribution, 0) - low, abs(reason.contribution))
                )
                html.div().style(
                    f"left: {start}%; width: {width}%; background: {RED if reason.contribution > 0 else BLUE}"
                )
            ui.label(f"{reason.contribution:+.2f}" if reason.contribution else "rule").classes("number muted")


def _reasons(event: CaseEvent, decision: Decision) -> None:
    parts = {
        "behaviour": decision.components.behavior,
        "graph": decision.components.graph,
        "threat": decision.components.threat,
    }
    added = ", ".join(f"{name} {value:+.1f}" for name, value in parts.items() if value is not None)
    with card(f"Why {event.id} scores {decision.score:.0f}", f"SHAP values, in log-odds. In all: {added or 'none'}."):
        if decision.reasons:
            _bars(decision.reasons)
        if decision.rescored:
            ui.label(f"No engine decided it live. This is how {decision.model_version} sees that moment.").classes(
                "muted"
            )
        if event.message:
            ui.label(f"Its message: {event.message}").classes("text step")


def _baseline(event: CaseEvent, baseline: Sequence[Reason], past: Sequence[PastEvent]) -> None:
    with card(
        f"Against the past of {event.doer}" if event.doer else "Against the payer's past", "This event is the red one."
    ):
        if sum(earlier.value is not None for earlier in past) < 2:
            empty("There is nothing earlier to compare it with.")
        else:
            charts.chart(charts.against_past(past, _MEASURES[event.subject])).style("height: 170px")
        with html.div():
            for reason in baseline:
                ui.label(_sentence(reason.text) + ".").classes("muted")


def _threats(event: CaseEvent, paths: Sequence[ThreatPath]) -> None:
    with card("Threat path"):
        for path in paths:
            steps = [
                (words(event.subject), event.id),
                (path.kind, path.matched),
                (words(path.category), path.indicator),
            ]
            steps += [(f"report by {path.source}", path.report), *(("indicates", name) for name in path.threats)]
            with box("line"):
                for place, (kind, name) in enumerate(steps):
                    if place:
                        ui.icon("arrow_forward").classes("muted")
                    with box("step"):
                        ui.label(kind).classes("muted")
                        ui.label(name)
                risk_tag(path.risk) if path.risk else tag("ended")


async def show_evidence(visit: Visit, event: CaseEvent, place: ui.element) -> None:
    inspection, past, paths = await asyncio.gather(
        fetch(visit, lambda caller: caller.client.inspect(event.id, event.source, subject=event.subject)),
        fetch(visit, lambda caller: past_of(caller.backend.store, event.seq)),
        fetch(visit, lambda caller: threat_paths(caller.backend.store, event.seq)),
    )
    with place.clear():
        if paths:
            _threats(event, paths)
        with box("halves"):
            _reasons(event, inspection.decision)
            _baseline(event, inspection.baseline, past)
