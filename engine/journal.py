"""The journal: every event in order, each with the answer that was given to it, in one SQLite file."""

import itertools
import sqlite3
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple, Self

import msgspec

from ..core import clock
from ..core.decision import BASELINE_VERSION, Decision, decode_decision, encode_decision
from ..core.erasures import Erasures
from ..core.errors import InvalidInput, NotFound, RingfenceError, Unavailable
from ..core.events import (
    SUBJECTS,
    Base,
    Event,
    Identified,
    Label,
    ModelChange,
    Outcome,
    Rebuild,
    Rescore,
    Scored,
    decode_event,
    encode_event,
    id_key,
)
from ..core.home import Home, require_format

FORMAT = 1
_TABLES = (
    "CREATE TABLE about (id TEXT, hash_key_fingerprint TEXT, last_imported INTEGER, pruned_before INTEGER)",
    "CREATE TABLE events (seq INTEGER PRIMARY KEY, key TEXT NOT NULL UNIQUE, imported INTEGER NOT NULL,"
    " body BLOB NOT NULL, decision BLOB)",
    "CREATE TABLE epochs (seq INTEGER PRIMARY KEY, model_version TEXT NOT NULL, rebuilt_through INTEGER NOT NULL,"
    " since INTEGER NOT NULL)",
    "CREATE TABLE crashes (seq INTEGER PRIMARY KEY, stage INTEGER NOT NULL)",  # events that the engine dies of
    "CREATE TABLE degraded (seq INTEGER PRIMARY KEY)",  # answers that the engine has yet to look at
    "CREATE INDEX decided ON events (seq) WHERE decision IS NOT NULL",
)
# Erased data must not linger in free pages. The log is long, as `checkpoint` keeps what is left to copy short.
_PRAGMAS = "journal_mode = WAL", "synchronous = FULL", "secure_delete = ON", "cache_size = -65536"
_PRAGMAS += "wal_autocheckpoint = 16000", "journal_size_limit = 134217728"
TAKING, SCORING = 1, 2  # what the engine was doing when it died
_COLUMNS = "SELECT seq, body, decision, imported FROM events"
_IN = "IN (SELECT value FROM json_each(?))"
_END, _PAGE = 2**62, 10_000


class Entry(NamedTuple):
    seq: int
    event: Event
    decision: Decision | None = None
    imported: bool = False  # history: it reaches the engine with the next rebuild, in time order


class Epoch(NamedTuple):
    """A stretch of the journal under one model and one order of history."""

    model_version: str = BASELINE_VERSION
    rebuilt_through: int = 0
    since: int = 0  # what was past its retention at that rebuild is left out

    def after(self, event: Event) -> Epoch:
        if isinstance(event, ModelChange):
            return self._replace(model_version=event.version)
        if isinstance(event, Rebuild):
            return self._replace(rebuilt_through=event.through, since=max(self.since, event.since))
        return self


def outlived(event: Event, since: int) -> bool:
    """What is known of an account, its links and verdicts, outlives its payments and sessions."""
    if event.time >= since:
        return False
    return event.subject != "account" if isinstance(event, Label) else isinstance(event, Identified | Outcome)


def _entry(seq: int, body: bytes, decision: bytes | None, imported: int) -> Entry:
    return Entry(seq, decode_event(body), decode_decision(decision) if decision else None, bool(imported))


class Journal:
    """Any process may read it. Only the holder of the home's writer lock appends."""

    def __init__(self, home: Home) -> None:
        fingerprint = home.cards().fingerprint
        self.erasures = Erasures(home)
        home.journal.touch(mode=0o600)
        self._db = sqlite3.connect(home.journal, isolation_level=None, timeout=30, check_same_thread=False)
        try:
            self._db.executescript("".join(f"PRAGMA {pragma};" for pragma in _PRAGMAS))
            if self._one("PRAGMA user_version") == 0:
                self._create(fingerprint)
            require_format(str(home.journal), self._one("PRAGMA user_version"), FORMAT)
            self.id, stored_fingerprint = self._db.execute("SELECT id, hash_key_fingerprint FROM about").fetchone()
        except sqlite3.DatabaseError as error:
            raise RingfenceError(f"Cannot open {home.journal}: {error}") from None
        if stored_fingerprint != fingerprint:
            raise RingfenceError(f"{home.journal} was written under another hash key. Restore secrets/hash-key")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._db.close()

    def head(self) -> int:
        return self._one("SELECT coalesce(max(seq), 0) FROM events")

    def epoch(self, at: int = _END) -> Epoch:
        query = "SELECT model_version, rebuilt_through, since FROM epochs WHERE seq <= ? ORDER BY seq DESC LIMIT 1"
        return Epoch(*self._db.execute(query, (at,)).fetchone() or ())

    def bounds(self) -> tuple[int, int]:
        """The head, and the time before which events have been pruned."""
        return self._db.execute(
            "SELECT (SELECT coalesce(max(seq), 0) FROM events), pruned_before FROM about"
        ).fetchone()

    def awaits_rebuild(self) -> bool:
        return self._one("SELECT last_imported FROM about") > self.epoch().rebuilt_through

    def next_rebuild(self, cause: str | None = None, author: str | None = None, since: int = 0) -> Rebuild | None:
        if cause is None and not self.awaits_rebuild():
            return None
        return Rebuild(time=clock.now(), stamped=True, through=self.head(), since=since, cause=cause, author=author)

    def append(self, entries: Sequence[Entry]) -> None:
        """Durable once it returns."""
        if not entries:
            return
        rows = [
            (seq, event.key(), imported, encode_event(event), encode_decision(decision) if decision else None)
            for seq, event, decision, imported in entries
        ]
        with self._writing():
            self._db.executemany("INSERT INTO events VALUES (?, ?, ?, ?, ?)", rows)
            for seq, event, decision, _ in entries:
                if decision and decision.degraded:
                    self._db.execute("INSERT INTO degraded VALUES (?)", (seq,))
                if decision and isinstance(event, Rescore):
                    self._db.execute("DELETE FROM degraded WHERE seq = ?", (event.of,))
                if isinstance(event, ModelChange | Rebuild):
                    self._db.execute("INSERT INTO epochs VALUES (?, ?, ?, ?)", (seq, *self.epoch().after(event)))
            if imported := [entry.seq for entry in entries if entry.imported]:
                self._db.execute("UPDATE about SET last_imported = ?", imported[-1:])

    def checkpoint(self) -> None:
        """Copies the log into the file, beside the writer, which would otherwise stall to do it."""
        with suppress(sqlite3.OperationalError):  # the writer reports a full disk
            self._one("PRAGMA wal_checkpoint(PASSIVE)")

    def crashes(self) -> dict[int, int]:
        return dict(self._db.execute("SELECT seq, stage FROM crashes"))

    def set_aside(self, seq: int, stage: int) -> None:
        with self._writing():
            self._db.execute("INSERT OR REPLACE INTO crashes VALUES (?, ?)", (seq, stage))

    def prune_before(self, time: int) -> None:
        """From now on, older events are refused."""
        with self._writing():
            self._db.execute("UPDATE about SET pruned_before = max(pruned_before, ?)", (time,))

    def stop_rescoring(self, seqs: Iterable[int]) -> None:
        with self._writing():
            self._db.executemany("DELETE FROM degraded WHERE seq = ?", zip(seqs))

    def find(self, keys: Iterable[str]) -> dict[str, Entry]:
        query = f"SELECT key, seq, body, decision, imported FROM events WHERE key {_IN}"
        return {key: _entry(*row) for key, *row in self._db.execute(query, (msgspec.json.encode(list(keys)).decode(),))}

    def at(self, seqs: Iterable[int]) -> dict[int, Entry]:
        rows = self._db.execute(f"{_COLUMNS} WHERE seq {_IN}", (msgspec.json.encode(list(seqs)).decode(),))
        return {row[0]: _entry(*row) for row in rows}

    def all_of[Kind: Base](self, kind: type[Kind], through: int = _END) -> dict[int, Kind]:
        """By seq, in order. For the rare kinds."""
        return {
            seq: event for seq, event, *_ in self._under(kind.__name__) if seq <= through and isinstance(event, kind)
        }

    def answers(self, after: int = 0, before: int = _END) -> Iterator[Entry]:
        """Entries with the answer that a caller got, the latest first."""
        query = f"{_COLUMNS} INDEXED BY decided WHERE decision IS NOT NULL AND seq > ? AND seq < ? ORDER BY seq DESC"
        while rows := self._db.execute(f"{query} LIMIT 1000", (after, before)).fetchall():
            entries = list(itertools.starmap(_entry, rows))
            yield from (entry for entry in entries if entry.decision and not entry.decision.rescored)
            before = entries[-1].seq

    def degraded(self, limit: int) -> list[Entry]:
        query = f"{_COLUMNS} WHERE seq IN (SELECT seq FROM degraded ORDER BY seq LIMIT ?)"
        return list(itertools.starmap(_entry, self._db.execute(query, (limit,))))

    def degraded_count(self) -> int:
        return self._one("SELECT count(*) FROM degraded")

    def subject_of(self, carrier: Entry) -> Entry:
        """The entry of the payment or session whose decision this one holds, unless that has been pruned."""
        if not isinstance(event := carrier.event, Rescore):
            return carrier
        return self.find([key := id_key(SUBJECTS[event.subject], event.source, event.id)]).get(key, carrier)

    def rescores(self, subject: str, source: str, id: str) -> list[Entry]:
        return self._under(f"{id_key(Rescore, source, id)}\n{subject}")

    def entries(self, after: int, limit: int) -> list[Entry]:
        return list(
            itertools.starmap(
                _entry, self._db.execute(f"{_COLUMNS} WHERE seq > ? ORDER BY seq LIMIT ?", (after, limit))
            )
        )

    def for_engine(self, epoch: Epoch, after: int, through: int) -> Iterator[tuple[int, Event]]:
        """In pages: one long read would keep the log from being emptied."""
        query = "SELECT seq, body FROM events WHERE seq > ? AND seq <= ? AND (seq <= ? OR NOT imported)"
        fatal = {seq for seq, stage in self.crashes().items() if stage == TAKING}
        for start in range(after, through, _PAGE):
            for seq, body in self._db.execute(
                query, (start, min(start + _PAGE, through), epoch.rebuilt_through)
            ).fetchall():
                event = decode_event(body)
                if seq not in fatal and not (seq <= epoch.rebuilt_through and outlived(event, epoch.since)):
                    yield seq, event

    def scored(self, subject: str, source: str, id: str) -> tuple[Entry | None, Entry | None]:
        """An event's own entry, and the one with its decision: the same, unless it was stored before it was scored."""
        own = self.find([key := id_key(SUBJECTS[subject], source, id)]).get(key)
        if own is None or own.decision:
            return own, own
        return own, next((entry for entry in self.rescores(subject, source, id) if entry.decision), None)

    def stored(self, source: str, id: str, subject: str = "") -> tuple[Scored, Entry, Entry | None]:
        """As `scored`, for an id from a user. With no subject, a payment comes before a session of the same id."""
        if subject and subject not in SUBJECTS:
            raise InvalidInput("subject", f"must be one of {', '.join(SUBJECTS)}")
        found = (self.scored(name, source, id) for name in ([subject] if subject else SUBJECTS))
        own, carrier = next((pair for pair in found if pair[0]), (None, None))
        if own is None or not isinstance(own.event, Scored):
            raise NotFound(f"There is no payment or session {id!r} from the source {source!r}")
        return own.event, own, carrier

    def decided(self, source: str, id: str, subject: str = "") -> tuple[Scored, Entry, Entry, Decision]:
        event, own, carrier = self.stored(source, id, subject)
        if carrier is None or carrier.decision is None:
            raise NotFound(f"{id!r} is stored, but was never scored")
        return event, own, carrier, carrier.decision

    def decisions(self, after: int, limit: int) -> list[Entry]:
        query = f"{_COLUMNS} INDEXED BY decided WHERE decision IS NOT NULL AND seq > ? ORDER BY seq LIMIT ?"
        return list(itertools.starmap(_entry, self._db.execute(query, (after, limit))))

    def _under(self, prefix: str) -> list[Entry]:
        """Keys are lines, from the general to the particular."""
        bounds = f"{prefix}\n", f"{prefix}\v"
        return [_entry(*row) for row in self._db.execute(f"{_COLUMNS} WHERE key > ? AND key < ? ORDER BY seq", bounds)]

    def _create(self, fingerprint: str) -> None:
        with self._writing():
            if self._one("PRAGMA user_version") == 0:  # unless another process was first
                for table in _TABLES:
                    self._db.execute(table)
                self._db.execute("INSERT INTO about VALUES (?, ?, 0, 0)", (str(uuid.uuid4()), fingerprint))
                self._db.execute(f"PRAGMA user_version = {FORMAT}")

    def _one(self, query: str) -> int:
        return self._db.execute(query).fetchone()[0]

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            with self._db:
                self._db.execute("BEGIN IMMEDIATE")
                yield
        except sqlite3.OperationalError as error:
            raise Unavailable(f"The journal cannot be written: {error}") from None
