"""Who changed which policy, list, model or verdict, or removed data. All of it is read from the journal."""

from typing import Any

from ..core import clock
from ..core.events import Label, ListEdit, ModelChange, PolicyChange, Rebuild
from ..engine.journal import Journal
from ..engine.journal_editor import ERASURE, UNDO

AUDITED = {
    "policy": PolicyChange,
    "list": ListEdit,
    "model": ModelChange,
    "verdict": Label,
    ERASURE: Rebuild,
    UNDO: Rebuild,
}
_Change = PolicyChange | ListEdit | ModelChange | Label | Rebuild


def _counts(change: _Change, kind: str) -> bool:
    """A label with no author is data, not a verdict."""
    if isinstance(change, Rebuild):
        return (change.cause or "").startswith(kind)
    return bool(change.author) or not isinstance(change, Label)


def _words(change: _Change) -> str:
    if isinstance(change, Rebuild):
        return change.cause or ""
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
    """Oldest first."""
    rows = [
        {"seq": seq, "time": clock.to_iso(change.time), "kind": kind, "author": change.author, "change": _words(change)}
        for kind in kinds
        for seq, change in journal.all_of(AUDITED[kind]).items()
        if _counts(change, kind)
    ]
    return sorted(rows, key=lambda row: row["seq"])
