"""Changes and deletes old events. Its transactions are short, as the service may be appending meanwhile."""

import itertools
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from ..core.decision import encode_decision
from ..core.erasures import Erasures
from ..core.errors import Unavailable
from ..core.events import SUBJECTS, Rebuild, Rescore, encode_event, id_key
from ..core.progress import say, throttled
from .journal import Entry, Journal

# A Rebuild's cause begins with one of these, if old events were changed before it.
ERASURE, UNDO, RECOVERY = "erasure", "undo", "recovery"

_READ_AT_ONCE, _CHANGED_AT_ONCE, _DELETED_AT_ONCE = 5_000, 50, 200
_WAIT_FOR_READERS_MS, _PATIENCE_SECONDS = 5, 120


def edit_since(journal: Journal, seq: int) -> str | None:
    """Why the events before `seq` may no longer be as they were then."""
    later = [own.cause or "" for at, own in journal.all_of(Rebuild).items() if at > seq]
    happened = {
        "an erasure": any(cause.startswith(ERASURE) for cause in later),
        "an undone import": any(cause.startswith(UNDO) for cause in later),
        "a recovery from Neo4j": any(cause.startswith(RECOVERY) for cause in later),
        "retention": journal.bounds()[1] > journal.epoch(seq).since,
    }
    return next((words for words, did in happened.items() if did), None)


class JournalEditor(Journal):
    def take_id(self, id: str) -> None:
        """Of the journal that this empty one replaces."""
        with self._writing():
            self._db.execute("UPDATE about SET id = ?", (id,))
        self.id = id

    def copy_to(self, path: Path) -> None:
        """As of one moment, with no free space and so nothing that was deleted. Writers do not wait for it."""
        self._rewrite("VACUUM INTO ?", str(path))

    def compact(self) -> None:
        """Writers wait for it."""
        self._rewrite("VACUUM")
        self.empty_log()

    def erase(self, erasures: Erasures, after: int = 0) -> int:
        """Returns how many entries changed."""
        head, changed = self.head(), 0
        report = throttled(lambda seq: say(f"Searching the journal: {seq:,} of {head:,} events"))
        while after < head and (entries := self.entries(after, _READ_AT_ONCE)):
            erased = [new for entry in entries if (new := self._erased(entry, erasures)) != entry]
            for start in range(0, len(erased), _CHANGED_AT_ONCE):
                self._replace(erased[start : start + _CHANGED_AT_ONCE])
            changed += len(erased)
            report(after := entries[-1].seq)
        return changed

    def imported_runs(self, after: int) -> list[tuple[int, int]]:
        seqs = self._db.execute("SELECT seq FROM events WHERE seq > ? AND imported ORDER BY seq", (after,))
        runs: list[tuple[int, int]] = []
        for (seq,) in seqs:
            runs.append((runs.pop()[0] if runs and runs[-1][1] == seq - 1 else seq, seq))
        return runs

    def scored_later(self) -> set[int]:
        """The events that were stored first, and answered afterwards."""
        keys = [id_key(SUBJECTS[own.subject], own.source, own.id) for own in self.all_of(Rescore).values()]
        return {entry.seq for entry in self.find(keys).values()}

    def delete(self, seqs: Iterator[int]) -> None:
        while part := [(seq,) for seq in itertools.islice(seqs, _DELETED_AT_ONCE)]:
            with self._briefly():
                self._db.executemany("DELETE FROM events WHERE seq = ?", part)
                self._db.executemany("DELETE FROM crashes WHERE seq = ?", part)

    def empty_log(self) -> bool:
        """The write-ahead log holds pages as they were. False if some reader kept it from being emptied."""
        until, usual = time.monotonic() + _PATIENCE_SECONDS, self._one("PRAGMA busy_timeout")
        self._db.execute(f"PRAGMA busy_timeout = {_WAIT_FOR_READERS_MS}")  # writers wait for as long as this does
        try:
            while time.monotonic() < until:
                self._one("PRAGMA wal_checkpoint(PASSIVE)")
                if not self._one("PRAGMA wal_checkpoint(TRUNCATE)"):
                    return True
                time.sleep(0.1)
            return False
        finally:
            self._db.execute(f"PRAGMA busy_timeout = {usual}")

    def _erased(self, entry: Entry, erasures: Erasures) -> Entry:
        event = erasures.event(entry.event)
        if entry.decision is None:
            return entry._replace(event=event)
        own = erasures.is_own(self.subject_of(entry).event)
        return entry._replace(event=event, decision=erasures.decision(entry.decision, event.time, own))

    def _replace(self, entries: Sequence[Entry]) -> None:
        with self._briefly():
            # Zeroed in place first: a row that changes its size moves its neighbours, which leaves copies of them.
            self._db.executemany(
                "UPDATE events SET body = zeroblob(length(body)),"
                " decision = iif(decision IS NULL, NULL, zeroblob(length(decision))) WHERE seq = ?",
                [(entry.seq,) for entry in entries],
            )
            for seq, event, decision, _ in entries:
                # Events that differed only in what was erased are now alike.
                twin = self._db.execute(
                    "SELECT 1 FROM events WHERE key = ? AND seq != ?", (event.key(), seq)
                ).fetchone()
                key = f"{event.key()}\n{seq}" if twin else event.key()
                self._db.execute(
                    "UPDATE events SET key = ?, body = ?, decision = ? WHERE seq = ?",
                    (key, encode_event(event), decision and encode_decision(decision), seq),
                )

    def _rewrite(self, statement: str, *values: str) -> None:
        try:
            self._db.execute(statement, values)
        except sqlite3.DatabaseError as error:
            raise Unavailable(f"The journal cannot be copied: {error}") from None

    @contextmanager
    def _briefly(self) -> Iterator[None]:
        """Then pauses for longer than it took: SQLite's writers do not queue, but try again now and then."""
        began = time.monotonic()
        with self._writing():
            yield
        time.sleep(2 * (time.monotonic() - began))
