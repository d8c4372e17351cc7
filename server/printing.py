"""Results for terminals, programs and spreadsheets. Users' text stays text in each."""

import csv
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import IO, Any

import msgspec

from ..core.decision import TOP_REASONS, Decision, Explanation

Row = Mapping[str, Any]
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_WIDEST_SINGLE_ROW = 12
_SUBJECTS = {"transaction": "Payment", "session": "Log-in", "staff_session": "Staff session"}
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def plain(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.2f}"
    if isinstance(value, list):
        return ", ".join(map(plain, value))
    if isinstance(value, dict):
        return "{" + ", ".join(f"{plain(name)}: {plain(item)}" for name, item in value.items()) + "}"
    return "" if value is None else _CONTROL.sub(lambda match: ascii(match[0])[1:-1], str(value))


def print_json(value: object) -> None:
    print(msgspec.json.encode(value).decode())


def print_fields(fields: Row) -> None:
    width = max(map(len, fields), default=0)
    for name, value in fields.items():
        print(f"{name:<{width}}  {plain(value)}".rstrip())


def print_table(rows: Sequence[Row]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    if not rows:
        print("No rows")
        return
    numeric = {name for name in rows[0] if all(isinstance(row[name], int | float | None) for row in rows)}
    columns = (
        Column(Text(plain(name)), justify="right" if name in numeric else "left", overflow="fold") for name in rows[0]
    )
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for row in rows:
        table.add_row(*(Text(plain(value)) for value in row.values()))
    Console(width=None if sys.stdout.isatty() else 1000).print(table)


def print_rows(rows: Sequence[Row], as_json: bool) -> None:
    if as_json:
        for row in rows:
            print_json(row)
    elif len(rows) == 1 and len(rows[0]) > _WIDEST_SINGLE_ROW:
        print_fields(rows[0])
    else:
        print_table(rows)


def write_csv(rows: Iterable[Row], file: IO[str]) -> None:
    def cell(value: object) -> object:
        text = msgspec.json.encode(value).decode() if isinstance(value, list | dict) else value
        return f"'{text}" if isinstance(text, str) and text.startswith(_FORMULA_STARTS) else text

    writer = csv.writer(file)
    for place, row in enumerate(rows):
        if place == 0:
            writer.writerow(map(cell, row))
        writer.writerow(map(cell, row.values()))


def decision_line(decision: Decision) -> str:
    reason = plain(decision.reasons[0].text) if decision.reasons and decision.called_for != "allow" else ""
    reason += f" (in shadow: {decision.shadow_action})" * (decision.shadow_action not in (None, "allow"))
    reason += " (degraded)" * decision.degraded
    return f"{plain(decision.id):<16} {decision.score:6.2f}  {decision.action:<8} {reason}".rstrip()


def replay_line(was: Decision, now: Decision, differences: list[str]) -> str:
    return (
        f"{plain(was.id)} {'DIFFERS in ' + plain(differences) if differences else 'matches'}: "
        f"{was.action} at {was.score:.2f} then, {now.action} at {now.score:.2f} now, "
        f"under model {now.model_version} and policy {now.policy_version}" + " (degraded)" * was.degraded
    )


def print_explanation(explanation: Explanation) -> None:
    decision = explanation.decision
    print(
        f"{_SUBJECTS[decision.subject]} {plain(decision.id)}: {decision.action}, "
        f"score {decision.score:.1f}, model {decision.model_version}, policy {decision.policy_version}"
    )
    if decision.shadow_action:
        print(f"This was in shadow mode. The answer would have been {decision.shadow_action}")
    if decision.called_for != decision.live_action:
        print(f"It called for {decision.called_for}, which the channel or the breaker changed")
    if decision.degraded:
        print(f"This answer was degraded. The engine would have scored it {explanation.replayed_score:.1f}")
    parts = (
        f"{name} {value:+.2f}"
        for name, value in msgspec.structs.asdict(decision.components).items()
        if value is not None
    )
    print(f"Log-odds: {', '.join([f'bias {decision.bias:+.2f}', *parts])}\n")
    for reason in decision.reasons:
        print(f"  {reason.contribution:+.2f}  {plain(reason.text)}")
    if decision.subgraph and decision.subgraph.edges:
        print("\nThe earlier edges behind it:")
        rows = [
            {"weight": e.weight, "time": e.time[:19], "from": e.source, "": e.type, "to": e.target, "amount": e.amount}
            | {"id": e.transaction_id}
            for e in decision.subgraph.edges
        ]
        print_table(rows)
        print(f"Without them, the score would have been {explanation.score_without_edges:.1f}")
    if decision.subgraph:
        print(f"\nIn Neo4j: {decision.subgraph.cypher}")


def print_second_opinions(explanation: Explanation) -> None:
    if change := explanation.counterfactual:
        print(f"\nIt would have been allowed, with a score of {change.score:.1f}, if")
        for item in change.changes:
            print(f"  {plain(item.instead)}\n    instead of: {plain(item.was)}")
    print(f"\nLIME, a line through the scores nearby (R² {explanation.lime.r_squared:.2f}):")
    for reason in explanation.lime.weights[:TOP_REASONS]:
        print(f"  {reason.contribution:+.2f}  {plain(reason.text)}")
    if tree := explanation.surrogate:
        print(
            f"\nA shallow tree, which agrees with the model {tree.agreement:.0%} of the time, gives {tree.score:.1f}:"
        )
        print(*(f"  {step}" for step in tree.path), sep="\n")
