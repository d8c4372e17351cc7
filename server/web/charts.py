"""ECharts options. Tooltips are drawn, not written as HTML, so that no value can be markup."""

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import date, timedelta
from typing import Any

from nicegui import ui

from ...cases.entities import PastEvent
from ...cases.statistics import STAFF_DAYS, DayOfDepartment, HourOfChannel
from ...core import clock
from ...core.monitoring import Day
from .parts import BLUE, GREY, RED, empty

Options = dict[str, Any]
_AXIS = {"axisLine": {"show": False}, "axisTick": {"show": False}, "splitLine": {"lineStyle": {"color": "#edf0f5"}}}
_MOST_ROWS = 10
_FEWEST_IN_CELL = 20  # a share is of at least so many, or one payment would outshine a busy hour


def chart(options: Options) -> ui.echart:
    usual = {
        "animation": False,
        "useUTC": True,
        "textStyle": {"fontFamily": "Roboto, sans-serif"},
        "tooltip": {"renderMode": "richText", "confine": True, "formatter": "{b}"},
        "grid": {"left": 4, "right": 12, "top": 12, "bottom": 4, "containLabel": True},
    }
    return ui.echart(usual | options, renderer="svg")


def throughput(per_second: Sequence[int]) -> Options:
    return {
        "xAxis": _AXIS | {"type": "value", "min": -len(per_second), "max": 0, "axisLabel": {"formatter": "{value} s"}},
        "yAxis": _AXIS | {"type": "value", "minInterval": 1, "splitNumber": 3},
        "series": [
            {"type": "line", "symbol": "none", "color": BLUE, "areaStyle": {"opacity": 0.12}}
            | {"data": list(enumerate(per_second, 1 - len(per_second)))}
        ],
    }


def _heat(columns: list[str], rows: list[str], cells: Mapping[tuple[str, str], tuple[float, str]]) -> None:
    data = [
        {"value": [x, y, heat], "name": words}
        for x, column in enumerate(columns)
        for y, row in enumerate(rows)
        for heat, words in [cells.get((column, row), (0, "None"))]
    ]
    grid = {"left": 4, "right": 12, "top": 4, "bottom": 40, "containLabel": True}
    colours = ["#eef2f8", "#fbd9a5", "#f08c4a", RED]
    options = {
        "grid": grid,
        "xAxis": _AXIS | {"type": "category", "data": columns, "splitLine": {"show": False}},
        "yAxis": _AXIS
        | {"type": "category", "data": rows, "inverse": True, "splitLine": {"show": False}}
        | {"axisLabel": {"width": 90, "overflow": "truncate"}},
        "visualMap": {
            "text": ["more", "less"],
            "orient": "horizontal",
            "right": 8,
            "bottom": 0,
            "itemWidth": 8,
            "itemHeight": 70,
            "hoverLink": False,
            "formatter": "",
            "min": 0,
            "max": max(heat for heat, _ in cells.values()) or 1,
            "inRange": {"color": colours},
        },
        "series": [{"type": "heatmap", "data": data, "itemStyle": {"borderColor": "#fff", "borderWidth": 2}}],
    }
    chart(options).style(f"height: {64 + 36 * len(rows)}px")


def channel_heat(hours: Sequence[HourOfChannel]) -> None:
    if not hours:
        return empty("No payment has been scored yet.")
    busiest, cells = Counter[str](), {}
    for cell in hours:
        busiest[channel := cell.channel or "(none)"] += cell.payments
        words = f"{channel}, {cell.hour:02}:00\n{cell.flagged:,} of {cell.payments:,} flagged"
        cells[f"{cell.hour:02}", channel] = cell.flagged / max(cell.payments, _FEWEST_IN_CELL), words
    _heat([f"{hour:02}" for hour in range(24)], [name for name, _ in busiest.most_common(_MOST_ROWS)], cells)


def staff_heat(days: Sequence[DayOfDepartment]) -> None:
    if not days:
        return empty("No staff session has raised an alert.")
    last, alerts, totals = date.fromisoformat(max(day.day for day in days)), Counter[tuple[str, str]](), Counter[str]()
    for day in days:
        alerts[day.day[5:], day.department or "(none)"] += day.alerts
        totals[day.department or "(none)"] += day.alerts
    columns = [f"{last - timedelta(back):%m-%d}" for back in reversed(range(STAFF_DAYS))]
    rows = [name for name, _ in totals.most_common(_MOST_ROWS)]
    _heat(
        columns, rows, {(day, row): (count, f"{row}, {day}\nalerts: {count}") for (day, row), count in alerts.items()}
    )


def against_past(past: Sequence[PastEvent], measure: str) -> Options:
    points = [
        {
            "value": [1000 * event.time, event.value],
            "name": f"{event.value:,.2f}",
            "symbolSize": 14 if event.is_own else 7,
        }
        | {"itemStyle": {"color": RED if event.is_own else GREY, "opacity": 1 if event.is_own else 0.7}}
        for event in reversed(past)
        if event.value is not None
    ]
    return {
        "grid": {"left": 4, "right": 16, "top": 30, "bottom": 4, "containLabel": True},
        "xAxis": _AXIS
        | {"type": "time", "splitNumber": 4, "axisLabel": {"hideOverlap": True}, "boundaryGap": ["3%", "3%"]},
        "yAxis": _AXIS | {"type": "value", "name": measure, "splitNumber": 3, "nameTextStyle": {"align": "left"}},
        "series": [{"type": "scatter", "data": points}],
    }


def outcomes(days: Sequence[Day]) -> None:
    if not days:
        return empty("No payment has been scored yet.")
    days, names = days[::-1], [clock.to_iso(day.until - 1)[5:10] for day in days[::-1]]
    parts = {
        "caught": (BLUE, [day.caught for day in days]),
        "other alerts": (GREY, [day.alerts - day.caught for day in days]),
        "missed": (RED, [day.caught - day.frauds for day in days]),
    }
    series = [
        {"type": "bar", "stack": "day", "name": name, "color": colour, "barMaxWidth": 32}
        | {
            "data": [
                {"value": count, "name": f"{day}, {name}: {abs(count):,}"}
                for day, count in zip(names, counts, strict=True)
            ]
        }
        for name, (colour, counts) in parts.items()
    ]
    axes = {"xAxis": _AXIS | {"type": "category", "data": names}, "yAxis": _AXIS | {"type": "value", "minInterval": 1}}
    grid = {"left": 4, "right": 12, "top": 12, "bottom": 30, "containLabel": True}
    chart(axes | {"series": series, "grid": grid, "legend": {"bottom": 0}})
