"""Lets go of what is past its retention: in the live state, in the journal and in Neo4j."""

from collections.abc import Iterator
from typing import NamedTuple

from ..cases.retention import expire_graph
from ..core import clock
from ..core.errors import RingfenceError
from ..core.home import Home
from ..core.settings import Section, settings
from ..engine.journal import Entry, outlived
from ..engine.journal_editor import JournalEditor
from ..graph.neo4j_server import Neo4jAddress
from ..graph.store import Store

CAUSE = "retention"
_SLACK = 1.25  # windows, as each expiry loads the state anew
_CHECKS_PER_WINDOW, _LONGEST_PAUSE_S = 32, 3600
_READ_AT_ONCE, _END_OF_TIME = 5_000, 2**62


class _Settings(Section, frozen=True):
    live: str | None = None
    journal: str | None = None
    graph: str | None = None


class Windows(NamedTuple):
    """Zero is for ever."""

    live: int
    journal: int
    graph: int


def windows_of(home: Home) -> Windows:
    """One that is not set is as long as the next."""
    given, longest, found = settings(home, "retention", _Settings), 0, []
    for name in reversed(Windows._fields):
        text = getattr(given, name)
        window = longest if text is None else clock.parse_duration(f"[retention] {name}", text)
        if text is not None and (window < clock.MINUTE or window > (longest or window)):
            raise RingfenceError(f"{home.settings}, [retention]: live, journal and graph must rise, from at least 1m")
        found.append(longest := window)
    return Windows(*reversed(found))


class RetentionJob:
    def __init__(self, home: Home, neo4j: Neo4jAddress) -> None:
        self._home, self._journal, self._store, self._windows = (
            home,
            JournalEditor(home),
            Store(neo4j),
            windows_of(home),
        )
        self._since, self._read, self._oldest, self._pruning_due = -1, 0, _END_OF_TIME, 0

    def work(self) -> tuple[float, int]:
        """Returns the seconds until it is next due, and the time from which to rebuild the live state, or zero."""
        live, journal, graph = self._windows
        now, epoch = clock.now(), self._journal.epoch()
        if epoch.since != self._since:
            self._since, self._read, self._oldest, self._pruning_due = epoch.since, 0, _END_OF_TIME, 0
        for entry in self._entries(self._read):
            if outlived(entry.event, self._oldest) and entry.event.time >= epoch.since:
                self._oldest = entry.event.time
            self._read = entry.seq
        if self._oldest < now - _SLACK * live:
            return 0, now - live
        if journal and now >= self._pruning_due and self._store.stamp(self._journal.id).cursor > epoch.rebuilt_through:
            before = min(now - journal, epoch.since)
            self._prune(before, epoch.rebuilt_through)
            if graph:
                expire_graph(self._home, self._store, min(now - graph, before))
            self._pruning_due = now + min(journal // 4, clock.DAY)
        return min(live / clock.SECOND / _CHECKS_PER_WINDOW, _LONGEST_PAUSE_S), 0

    def _prune(self, before: int, through: int) -> None:
        if seqs := [entry.seq for entry in self._entries(0) if entry.seq <= through and outlived(entry.event, before)]:
            self._journal.prune_before(before)
            self._journal.stop_rescoring(
                entry.seq for entry in self._journal.degraded(-1) if outlived(entry.event, before)
            )
            self._journal.delete(reversed(seqs))

    def _entries(self, after: int) -> Iterator[Entry]:
        while entries := self._journal.entries(after, _READ_AT_ONCE):
            yield from entries
            after = entries[-1].seq
