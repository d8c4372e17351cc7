"""The model versions and their measured quality, and who put what in force."""

from functools import partial
from typing import Any

from nicegui import html, ui

from ....cases.audit import audit_trail
from ....engine.journal import Journal
from ....engine.model import Model, versions
from ..backend import Caller
from ..login import Visitor
from ..parts import PAGE_SECONDS, box, card, fetch, figure, frame, table, tag

_ROWS = 20


def _read(caller: Caller) -> tuple[Model, list[Model], list[dict[str, Any]]]:
    backend = caller.backend
    with Journal(backend.home) as journal:
        changes, live = audit_trail(journal, ["model", "policy"])[::-1][:_ROWS], journal.epoch().model_version
    return backend.model(live), [backend.model(version) for version in versions(backend.home)[::-1][:_ROWS]], changes


def _precision(model: Model) -> str:
    precision = model.card.get("held_out_average_precision")
    return "not measured" if precision is None else f"{precision:.3f}"


def _period(model: Model) -> str:
    return " to ".join(model.card[end][:10] for end in ("first_payment", "last_payment") if end in model.card)


@ui.page("/models", response_timeout=PAGE_SECONDS)
async def models_page(visit: Visitor) -> None:
    async with frame(visit, "Models"):
        live, models, changes = await fetch(visit, _read)
        html.h1("Models")
        with box("figures"):
            learned = "learned from labels" if live.gives_probability else "no labels" if live.card else "fixed weights"
            figure("Live version", live.version, learned)
            figure("Average precision", _precision(live), "on held-out stretches of its history")
            figure("Payments learned from", f"{live.card.get('payments', 0):,}", _period(live))
            figure("Known frauds", f"{live.card.get('frauds', 0):,}", "among them")
        with card("Versions", "To switch: ringfence model promote VERSION"):
            columns = {"Version": "", "": "", "History": "wide", "Payments": "number", "Frauds": "number wide"}
            columns |= {"Precision": "number", "Left out": "wide"}
            rows = [
                (
                    m.version,
                    partial(tag, "live" * (m is live)),
                    _period(m),
                    *(f"{m.card.get(count, 0):,}" for count in ("payments", "frauds")),
                    _precision(m),
                    ", ".join(m.card.get("without", [])),
                )
                for m in models
            ]
            table(columns, rows, "No model is trained yet. Import history, then run: ringfence train")
        with card("Changes of model and policy"):
            rows = [(change["time"][:16].replace("T", " "), change["author"], change["change"]) for change in changes]
            table({"Time, UTC": "", "By": "", "Change": ""}, rows, "Nothing has changed yet.")
