"""Gives new events their places in the journal, and recognises repeats."""

from collections.abc import Iterable
from typing import NamedTuple

from ..core import clock
from ..core.errors import Conflict
from ..core.events import SUBJECT_NAMES, Event, Identified, Rescore, Scored
from .journal import Entry, Journal, outlived


class Admitted(NamedTuple):
    entry: Entry
    new: bool


class Admission:
    """One batch. Nothing is stored until its `entries` are appended."""

    def __init__(self, journal: Journal, events: Iterable[Event]) -> None:
        journal.erasures.refresh()
        self._journal, self._erased = journal, journal.erasures.event
        self._known = journal.find(self._erased(event).key() for event in events)
        self.after, self._pruned_before = journal.bounds()
        self.entries: list[Entry] = []

    def admit(self, event: Event, *, imported: bool = False) -> Admitted | Conflict:
        key = (event := self._erased(event)).key()
        if (entry := self._known.get(key)) is None:
            if outlived(event, self._pruned_before) and not isinstance(event, Rescore):
                return Conflict(
                    f"time: is before {clock.to_iso(self._pruned_before)}, where the journal's retention ends, "
                    "so a repeat could not be told from a new event"
                )
            self._known[key] = entry = Entry(self.after + len(self.entries) + 1, event, None, imported)
            self.entries.append(entry)
            return Admitted(entry, True)
        if isinstance(event, Identified) and (conflict := event.conflict_with(self._erased(entry.event))):
            return conflict
        return Admitted(entry, False)

    def admit_rescore(self, event: Scored, of: int | None = None) -> Entry:
        """The entry for the decision on an event that was stored without one, or with the degraded one at `of`.

        It may hold that decision already.
        """
        earlier = self._journal.rescores(subject := SUBJECT_NAMES[type(event)], event.source, event.id)
        if of is None and (decided := next((entry for entry in earlier if entry.decision), None)):
            return decided
        admitted = self.admit(
            Rescore(id=event.id, source=event.source, time=event.time, subject=subject, attempt=len(earlier), of=of)
        )
        assert isinstance(admitted, Admitted)
        return admitted.entry
