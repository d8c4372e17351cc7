"""How the live model is doing, its challenger, the versions with their quality, and who put what in force."""

from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

from nicegui import html, ui

from ....cases.audit import audit_trail
from ....core import clock
from ....core.monitoring import Monitoring
from ....engine.drift import FEWEST_DAYS
from ....engine.journal import Journal
from ....engine.model import versions
from ....training.succession import Trial, read_succession
from ....training.versions import describe_version
from .. import charts
from ..backend import Caller
from ..login import Visitor
from ..parts import PAGE_SECONDS, box, card, empty, fetch, figure, frame, table, tag, words

_ROWS = 20
Card = Mapping[str, Any]


class _Page(NamedTuple):
    live: Card
    cards: list[Card]
    trial: Trial | None
    retraining: str | None
    monitoring: Monitoring
    changes: list[dict[str, Any]]


def _read(caller: Caller) -> _Page:
    home = caller.backend.home
    with Journal(home) as journal:
        changes, live = audit_trail(journal, ["model", "policy"])[::-1][:_ROWS], journal.epoch().model_version
        succession = read_succession(home, journal)
    cards = [
        describe_version(name, caller.backend.model, live, succession) for name in [live, *versions(home)[::-1][:_ROWS]]
    ]
    trial, stage = succession.trials[-1] if succession.trials else None, caller.client.status().retraining
    return _Page(cards[0], [*cards[1:]], trial, stage, Monitoring.load(home), changes)


def _shown(value: float | None, form: str) -> str:
    return "\N{EN DASH}" if value is None else format(value, form)


def _period(own: Card) -> str:
    return " to ".join(own[end][:10] for end in ("first_payment", "last_payment") if end in own)


def _minute(time: int) -> str:
    return clock.to_iso(time)[:16].replace("T", " ")


def _figures(live: Card, found: Monitoring) -> None:
    learned = (
        "learned from labels" if live.get("supervised") else "no labels" if "payments" in live else "fixed weights"
    )
    with box("figures"):
        figure("Live version", live["version"], learned)
        figure("Average precision", _shown(live.get("held_out_average_precision"), ".3f"), "held out, at training")
        figure("Alert rate", _shown(found.alert_rate, ".1%"), "of the last day's payments")
        figure("Alerts confirmed", _shown(found.precision, ".0%"), "by labels so far")
        figure("Score drift", _shown(found.score_drift, ".2f"), "last week, against training", "PSI")


def _findings(found: Monitoring) -> None:
    note = "Drift, missing fields and new clusters of payments, in the last week"
    if not found.caught_up:
        note += ". Monitoring is still reading the history"
    elif found.days_known < FEWEST_DAYS:
        note += f". Drift and clusters need {FEWEST_DAYS} days of payments, and there are {found.days_known}"
    rows = [
        (
            partial(tag, "open" if own.active else "over"),
            words(own.kind),
            own.text,
            _minute(own.since),
            ", ".join(own.examples[:3]),
        )
        for own in found.findings
    ]
    with card("Findings", note):
        columns = {"": "", "Kind": "wide", "What": "", "Since, UTC": "wide", "For example": "wide"}
        table(columns, rows, found.problem or "Nothing unusual.")


def _trial(trial: Trial | None, retraining: str | None) -> None:
    with card("Challenger", f"A new one is in training. {retraining}" if retraining else ""):
        if trial is None:
            return empty("None yet. To try one: ringfence model shadow VERSION")
        now = trial.standing
        with box("line"):
            tag("shadow" if trial.is_open else trial.outcome)
            ui.label(f"{trial.challenger} against {trial.against}, from {_minute(trial.began_at)} ({trial.cause})")
        rows = [
            (trial.against, _shown(now.live_alert_rate, ".1%"), _shown(now.live_average_precision, ".3f")),
            (
                trial.challenger,
                _shown(now.challenger_alert_rate, ".1%"),
                _shown(now.challenger_average_precision, ".3f"),
            ),
        ]
        table({"Version": "", "Alert rate": "number", "Average precision": "number"}, rows, "")
        note = (
            f"{now.payments:,} payments. {now.matured_days:.1f} days have matured, with {now.matured_frauds:,} frauds."
        )
        if now.least_gain is not None:
            note += f" With 95% confidence the gain is at least {now.least_gain:+.3f}."
        ui.label(note).classes("muted")


def _quality(live: Card) -> None:
    with box("halves"):
        for name, key in (("Channel", "channels"), ("Amount", "amounts")):
            rows = [
                (
                    segment,
                    f"{own['payments']:,}",
                    f"{own['frauds']:,}",
                    _shown(own["average_precision"], ".2f"),
                    _shown(own["recall"], ".0%"),
                )
                for segment, own in live["quality"][key].items()
            ]
            with card(
                f"{live['version']} by {name.lower()}", "Held out. Caught: among the riskiest 1% of all payments"
            ):
                columns = {
                    "Payments": "number wide",
                    "Frauds": "number",
                    "Average precision": "number",
                    "Caught": "number",
                }
                table({name: ""} | columns, rows, "")


def _versions(cards: list[Card]) -> None:
    with card("Versions", "To switch: ringfence model promote VERSION, or ringfence model rollback"):
        columns = {"Version": "", "": "", "History": "wide", "Payments": "number", "Frauds": "number wide"}
        columns |= {"Precision": "number", "Left out": "wide"}
        rows = [
            (
                own["version"],
                partial(tag, own["state"]),
                own.get("problem") or _period(own),
                *(_shown(own.get(count), ",") for count in ("payments", "frauds")),
                _shown(own.get("held_out_average_precision"), ".3f"),
                ", ".join(own.get("without", [])),
            )
            for own in cards
        ]
        table(columns, rows, "No model is trained yet. Import history, then run: ringfence train")


@ui.page("/models", response_timeout=PAGE_SECONDS)
async def models_page(visit: Visitor) -> None:
    async with frame(visit, "Models"):
        page = await fetch(visit, _read)
        html.h1("Models")
        _figures(page.live, page.monitoring)
        _findings(page.monitoring)
        with box("halves"):
            with card("Alerts and fraud", "For each 24 hours. Labels come late, so the latest days will change"):
                charts.outcomes(page.monitoring.days)
            _trial(page.trial, page.retraining)
        if "quality" in page.live:
            _quality(page.live)
        _versions(page.cards)
        with card("Changes of model and policy"):
            rows = [(own["time"][:16].replace("T", " "), own["author"], own["change"]) for own in page.changes]
            table({"Time, UTC": "", "By": "", "Change": ""}, rows, "Nothing has changed yet.")
