"""The bank's own staff: who is risky, and who works on the same unusual accounts."""

import asyncio
from collections.abc import Sequence
from functools import partial

from nicegui import html, ui

from ....cases.statistics import Collusion, Employee, read_collusion, read_employees, staff_days
from ....core.words import counted
from .. import charts
from ..login import Visitor
from ..parts import GREY, PAGE_SECONDS, RED, box, card, case_url, empty, fetch, frame, link, risk_tag, table

_EMPLOYEES, _PAIRS, _ACCOUNTS_DRAWN = 20, 6, 6


def _collusion(pairs: Sequence[Collusion]) -> None:
    if not pairs:
        return empty("No alert points to colleagues who act together.")
    nodes, links = {}, []
    for row, pair in enumerate(pairs):
        for place, account in enumerate(shown := pair.accounts[:_ACCOUNTS_DRAWN]):
            y = 100 * row + 70 * (place + 0.5) / len(shown) - 35
            nodes[f"{row} {account}"] = {
                "name": account,
                "x": 150,
                "y": y,
                "symbolSize": 8,
                "itemStyle": {"color": GREY},
            }
            for x, employee in ((0, pair.first), (300, pair.second)):
                look = {"symbolSize": 22, "itemStyle": {"color": RED}, "label": {"show": True, "position": "bottom"}}
                nodes[f"{row} employee {employee}"] = {"name": employee, "x": x, "y": 100 * row} | look
                links.append({"source": f"{row} employee {employee}", "target": f"{row} {account}", "name": "opened"})
    data = [node | {"id": id} for id, node in nodes.items()]
    series = {
        "type": "graph",
        "layout": "none",
        "preserveAspect": "contain",
        "data": data,
        "links": links,
        "left": 40,
        "right": 40,
    }
    charts.chart({"series": [series | {"top": 16, "bottom": 24}]}).style(f"height: {40 + 90 * len(pairs)}px")
    rows = [(pair.first, pair.second, len(pair.accounts)) for pair in pairs]
    table({"Employee": "", "With": "", "Accounts": "number"}, rows, "")


def _case(employee: Employee) -> None:
    if employee.case_id:
        link(counted(employee.alerts, "alert"), case_url(employee.case_id)).style("white-space: nowrap")


@ui.page("/staff", response_timeout=PAGE_SECONDS)
async def staff_page(visit: Visitor) -> None:
    async with frame(visit, "Staff"):
        employees, pairs, days = await asyncio.gather(
            fetch(visit, lambda caller: read_employees(caller.backend.store, _EMPLOYEES)),
            fetch(visit, lambda caller: read_collusion(caller.backend.store, _PAIRS)),
            fetch(visit, lambda caller: staff_days(caller.backend.store)),
        )
        html.h1("Staff")
        with box("split"):
            with box("stack"):
                with card("Alerts by department and day"):
                    charts.staff_heat(days)
                with card(
                    "Employees",
                    "Open cases first. Risk is the highest score in the case, or else in their last week.",
                ):
                    columns = {"Employee": "", "Department": "", "Role": "wide", "Risk": "number"}
                    columns |= {"Behaviour": "number wide", "Relations": "number wide", "Open case": ""}
                    rows = [
                        (
                            e.id,
                            e.department,
                            e.role,
                            *(partial(risk_tag, risk) for risk in (e.risk, e.behavior_risk, e.graph_risk)),
                            partial(_case, e),
                        )
                        for e in employees
                    ]
                    table(columns, rows, "No staff session has arrived yet.")
            with card("Collusion", "Colleagues who opened the same rarely opened accounts"):
                _collusion(pairs)
