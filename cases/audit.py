"""Who changed which policy, list, model or verdict. All of it is read from the journal."""

from typing import Any

from ..core import clock
from ..core.events import Label, ListEdit, ModelChange, PolicyChange
from ..engine.journal import Journal

AUDITED = {"policy": PolicyChange, "list": ListEdit, "model": ModelChange, "verdict": Label}
_Change = PolicyChange | ListEdit | ModelChange | Label


def _words(change: _Change) -> str:
    if isinstance(change, PolicyChange):
        return f"put {change.version} in force" + (f": {change.note}" if change.note else "")
    if isinstance(change, ModelChange):
        return f"put {change.version} live"
    if isinstance(change, ListEdit):
        words = f"{change.kind} {change.value} " + (f"on the {change.list} list" if change.list else "off the lists")
        until = f" until {clock.to_iso(change.expires_at)}" if change.expires_at else ""
        return f"{'put' if change.list else 'took'} {words}{until}" + (f": {change.reason}" if change.reason else "")
    words = f"{'confirmed' if change.fraud else 'cleared'} {change.subject} {change.id}"
    return (
        words + f" as {change.fraud_type}" * bool(change.fraud_type) + f", with ring {change.ring}" * bool(change.ring)
    )


def audit_trail(journal: Journal, kinds: list[str]) -> list[dict[str, Any]]:
    """Oldest first. A label with no author is data, not a verdict."""
    rows = [
        {"seq": seq, "time": clock.to_iso(change.time), "kind": kind, "author": change.author, "change": _words(change)}
        for kind in kinds
        for seq, change in journal.all_of(AUDITED[kind]).items()
        if change.author or not isinstance(change, Label)
    ]
    return sorted(rows, key=lambda row: row["seq"])
