"""How the bank's traffic is doing, live."""

from nicegui import html, ui

from ....cases.case_file import money_text
from ....cases.statistics import FEWEST_FOR_DRIFT, Money, Statistics
from ....core.status import Load, Status
from .. import charts
from ..login import Visitor
from ..parts import AMBER, BLUE, PAGE_SECONDS, RED, box, card, empty, every, fetch, figure, frame, tag

_DAYS, _LIVE_SECONDS, _RATE_SECONDS = 7, 1, 10
_SLOW_SECONDS = 10
_SOME_DRIFT, _MUCH_DRIFT = 0.1, 0.25
_INKS = {"allow": "#2c9463", "step_up": BLUE, "review": AMBER, "block": RED}


def _money_figure(name: str, sums: list[Money], note: str) -> None:
    first, *others = sums or [Money("0", None)]
    more = "".join(f", and {money_text(float(other.amount), other.currency)}" for other in others[:2])
    figure(name, f"{float(first.amount):,.0f}", note + more + " and more" * (len(others) > 2), first.currency or "")


def _notices(status: Status) -> None:
    states = {
        "No engine is answering, so answers are degraded.": not status.ready,
        "Shadow mode is on: every answer is allow.": status.shadow,
        "The breaker is open: blocks are being turned into reviews.": status.breaker_open,
    }
    for text in (*(text for text, holds in states.items() if holds), *status.problems, *status.warnings):
        ui.label(text).classes("notice")


def _figures(status: Status, load: Load, recent: Statistics) -> None:
    rate = sum(load.payments_per_second[-_RATE_SECONDS:]) / _RATE_SECONDS
    figure("Payments a second", f"{rate:,.{int(0 < rate < 10)}f}", f"over {_RATE_SECONDS} seconds")
    if load.p50_ms is None:
        figure("Latency", "none", "no call in two minutes")
    else:
        figure("Latency", f"{load.p50_ms:,.1f}", f"median; p99 {load.p99_ms:,.0f} ms", "ms")
    _money_figure("Money stopped", recent.money_stopped, f"blocked or held in {_DAYS} days")
    _money_figure("Money at risk", recent.money_at_risk, f"open cases: {recent.open_cases:,}")
    figure("Graph lag", f"{status.graph_lag_events:,}", "events not yet in Neo4j")
    if recent.drift is None:
        figure("Score drift", "none", f"needs a model and {FEWEST_FOR_DRIFT} payments")
    else:
        verdict = (
            "stable" if recent.drift < _SOME_DRIFT else "some shift" if recent.drift < _MUCH_DRIFT else "large shift"
        )
        figure("Score drift", f"{recent.drift:.2f}", f"{verdict} since training", "PSI")


def _actions(recent: Statistics) -> None:
    period = f"{_DAYS} days to {recent.until[:16].replace('T', ' ')} UTC" if recent.until else ""
    with card("Actions", period + f", with {recent.shadowed:,} in shadow mode" * bool(recent.shadowed)):
        if not (total := sum(recent.actions.values())):
            return empty("No payment has been scored yet.")
        for action, count in recent.actions.items():
            with html.div().style("margin-top: 6px"):
                with box("line"):
                    tag(action)
                    ui.label(f"{count:,}").classes("grow number")
                    ui.label(f"{count / total:.2%}").classes("muted number").style("width: 52px")
                with box("track").style("height: 6px; margin-top: 6px; background: #edf0f5"):
                    html.div().style(f"width: {max(100 * count / total, bool(count))}%; background: {_INKS[action]}")
        ui.label(f"Degraded answers: {recent.degraded:,}").classes("muted")


def _heat_maps(recent: Statistics) -> None:
    with card("Risk by hour and channel", f"The share of payments flagged, by hour in UTC, over {_DAYS} days"):
        charts.channel_heat(recent.hours)
    with card("Staff alerts by department and day"):
        charts.staff_heat(recent.staff)


@ui.page("/", response_timeout=PAGE_SECONDS)
async def overview(visit: Visitor) -> None:
    async with frame(visit, "Overview"):
        status, load = await fetch(visit, lambda caller: (caller.client.status(), caller.client.load()))
        recent = await fetch(visit, lambda caller: caller.backend.statistics(status.model_version, _DAYS))
        notices, figures = ui.refreshable(_notices), ui.refreshable(_figures)
        actions, maps = ui.refreshable(_actions), ui.refreshable(_heat_maps)
        with box("line"):
            html.h1("Overview").classes("grow")
            ui.label(f"Model {status.model_version}, policy {status.policy_version}").classes("muted")
        notices(status)
        with box("figures"):
            figures(status, load, recent)
        with box("split").style("align-items: stretch"):
            with card("Payments a second", "The last two minutes"):
                line = charts.chart(charts.throughput(load.payments_per_second))
            actions(recent)
        with box("halves"):
            maps(recent)

        async def quickly() -> None:
            status, load = await fetch(visit, lambda caller: (caller.client.status(), caller.client.load()))
            notices.refresh(status)
            figures.refresh(status, load, recent)
            line.options.update(charts.throughput(load.payments_per_second))

        async def slowly() -> None:
            nonlocal recent
            before = recent
            recent = await fetch(visit, lambda c: c.backend.statistics(c.client.status().model_version, _DAYS))
            if recent != before:
                actions.refresh(recent)
                maps.refresh(recent)

        every(_LIVE_SECONDS, quickly)
        every(_SLOW_SECONDS, slowly)
