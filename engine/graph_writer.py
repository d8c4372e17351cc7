"""Copies the journal into Neo4j: in order, in batches, exactly once."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from ..core.decision import Components, Decision
from ..core.errors import RingfenceError
from ..core.events import Payment, Scored
from ..core.home import Home
from ..cypher import statement
from ..graph.batch import Batch
from ..graph.neo4j_keeper import Files
from ..graph.neo4j_server import Neo4jAddress
from ..graph.store import NeedsRestart, Refused, Stamp, Store
from .journal import Entry, Journal

BATCH = 5_000


class GraphWriter:
    def __init__(self, journal: Journal, store: Store) -> None:
        self._journal, self._store, self._claimed = journal, store, False

    def stamp(self) -> Stamp:
        """Asked before every batch: the server may have been restored from a backup, or emptied."""
        claimed, self._claimed = self._claimed, False
        stamp = (self._store.stamp if claimed else self._store.claim)(self._journal.id)
        if stamp.cursor > self._journal.head():
            raise RingfenceError("Neo4j holds events that the journal lacks. Take them in with: ringfence recover")
        self._claimed = True
        return stamp

    def write_batch(self) -> Stamp:
        stamp = self.stamp()
        if stamp.cursor == 0 and (pending := self._store.read(statement("read_pending"))):
            return self._write_pending(stamp, **pending[0])
        entries = self._journal.entries(stamp.cursor, BATCH)
        return Stamp(entries[-1].seq, stamp.set_aside + self._write(stamp.cursor, entries)) if entries else stamp

    def catch_up(self, progress: Callable[[int], None]) -> Stamp:
        while (stamp := self.write_batch()).cursor < self._journal.head():
            progress(self._journal.head() - stamp.cursor)
        return stamp

    def _write_pending(self, stamp: Stamp, number: int, step: str, cursor: int) -> Stamp:
        """One of the statements that the bulk importer left."""
        from ..graph.bulk_files import pending_statement

        self._store.append(
            self._journal.id, 0, cursor, [pending_statement(step), (statement("close_pending"), [number])]
        )
        return stamp._replace(cursor=cursor)

    def _write(self, after: int, entries: Sequence[Entry]) -> int:
        """Halves a refused batch until the event at fault stands alone. Returns how many were set aside."""
        span = self._journal.id, after, entries[-1].seq
        try:
            self._store.append(*span, self._batch(entries).statements())
        except Refused as refusal:
            if len(entries) > 1:
                half = len(entries) // 2
                return self._write(after, entries[:half]) + self._write(entries[half - 1].seq, entries[half:])
            self._store.append(*span, [(statement("set_aside"), [{"seq": entries[0].seq, "cause": str(refusal)}])])
            return 1
        return 0

    def _batch(self, entries: Sequence[Entry]) -> Batch:
        batch = Batch()
        for entry in entries:
            scored = self._journal.subject_of(entry).event
            batch.add(entry.seq, entry.event, entry.decision, scored if isinstance(scored, Scored) else None)
        return batch


class GraphWorker:
    """The writer as the service runs it. It also collects the verdicts that investigators wrote in Cypher."""

    def __init__(self, home: Home, neo4j: Neo4jAddress) -> None:
        self._store, self._files = Store(neo4j), Files(home)
        self._writer = GraphWriter(Journal(home), self._store)

    def warm(self) -> None:
        """Neo4j takes seconds to plan its statements, which the first payment should not wait for."""
        batch, decision = (
            Batch(),
            Decision(id="", score=0, action="review", components=Components(), reasons=[], model_version=""),
        )
        for seq, (payee, merchant) in enumerate([("-", None), (None, "-")], -2):
            sample = Payment(
                id="-", time=0, amount_minor=1, payer="-", payee=payee, merchant=merchant, device="-", ip="-", card="-"
            )
            batch.add(seq, sample, decision, sample)
        with suppress(RingfenceError), self._store.transaction(write=True) as transaction:
            for cypher, rows in batch.statements():
                transaction.run(f"EXPLAIN {cypher}", rows=rows).consume()

    def work(self) -> tuple[Stamp, list[dict[str, Any]]]:
        try:
            return self._writer.write_batch(), self._store.write(statement("take_verdicts"))
        except NeedsRestart:
            self._files.restart_wish.touch()
            raise
