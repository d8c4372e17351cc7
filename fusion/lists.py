"""Block and allow lists. They overrule the model, and need no engine."""

from collections.abc import Iterable

from ..core.events import ListEdit, Scored

_LISTED_FIELDS = {
    "account": "account",
    "payer": "account",
    "payee": "account",
    "merchant": "merchant",
    "card": "card",
    "device": "device",
    "ip": "ip",
}


class Lists:
    def __init__(self, edits: Iterable[ListEdit] = ()) -> None:
        self.entries: dict[tuple[str, str], ListEdit] = {}
        for edit in edits:
            self.apply(edit)

    def apply(self, edit: ListEdit) -> None:
        if edit.list:
            self.entries[edit.kind, edit.value] = edit
        else:
            self.entries.pop((edit.kind, edit.value), None)

    def match(self, event: Scored) -> tuple[str, str] | None:
        """The list and the field that is on it. A block beats an allowance."""
        found = None
        for field, kind in _LISTED_FIELDS.items() if self.entries else ():
            entry = self.entries.get((kind, getattr(event, field, "")))
            if entry and entry.list and (entry.expires_at is None or event.time < entry.expires_at):
                if entry.list == "block":
                    return entry.list, field
                found = found or (entry.list, field)
        return found
