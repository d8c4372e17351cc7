"""A large first import goes to Neo4j's bulk importer, which builds a database beside the empty one.

Until that one is in place nothing has changed, and from then on the graph itself holds what is left to do.
"""

import gc
import multiprocessing
import os
import shutil
import signal
import sqlite3
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from pathlib import Path
from typing import Self

import pyarrow as pa

from ..core.errors import RingfenceError
from ..core.events import Intel
from ..core.home import Home
from ..core.progress import say
from ..cypher import statement
from ..graph.batch import Batch
from ..graph.bulk_files import ARRAY_DELIMITER, Part, Unfit, write_part, write_whole
from ..graph.dump import own_definitions
from ..graph.neo4j_keeper import Files, end_with_parent
from ..graph.neo4j_server import Neo4jLease
from ..graph.store import Store
from .journal import Journal

FEWEST_EVENTS = 100_000  # for fewer, Cypher is done before the importer has run and Neo4j has started again
PART = 40_000
_MOST_WORKERS = 4
_FAILURES = RingfenceError, BrokenExecutor, OSError, OverflowError, sqlite3.Error, pa.ArrowException


def _start_worker() -> None:
    end_with_parent()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.disable()  # a batch is millions of objects, and no cycles


def _write_part(home: Home, after: int, through: int, folder: Path) -> Part:
    batch = Batch()
    with Journal(home) as journal:
        for seq, event, decision, _ in journal.entries(after, through - after):
            if seq > through:
                break
            if decision or isinstance(event, Intel):
                raise Unfit("the journal has more than history")
            batch.add(seq, event)
    return write_part(batch, folder)


class FirstLoad:
    """For the holder of the writer lock. Other processes write the importer's files while the journal grows."""

    def __init__(self, home: Home, journal: Journal, neo4j: Neo4jLease) -> None:
        self._home, self._journal, self._neo4j, self._draft = home, journal, neo4j, Files(home).draft
        self._possible, self._through, self._parts = neo4j.is_local, 0, list[Future[Part]]()
        self._workers: ProcessPoolExecutor | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._clear()

    def keep_up(self) -> None:
        """Called as history is journaled."""
        try:
            if self._possible and not self._workers and self._journal.head() >= FEWEST_EVENTS:
                self._begin()
            self._hand_out(PART)
        except _FAILURES as error:
            self._give_up(error)

    def finish(self) -> None:
        """What it does not load is left to the graph's writer."""
        if not self._workers:
            return
        try:
            self._hand_out(1)
            say(f"Writing {self._through:,} events with Neo4j's bulk importer")
            parts = (part.result() for part in self._parts)
            options = write_whole(parts, self._draft / "whole", self._journal.id, self._through)
            self._stop_workers()
            if refusal := self._neo4j.build_draft([f"--array-delimiter=U+{ord(ARRAY_DELIMITER):04X}", *options]):
                raise Unfit(refusal)
            if not (self._graph_is_empty() and self._neo4j.adopt_draft()):
                raise Unfit("another command is using Neo4j")
        except _FAILURES as error:
            self._give_up(error)
        self._clear()

    def _begin(self) -> None:
        self._possible = self._graph_is_empty()
        if self._possible:
            shutil.rmtree(self._draft, ignore_errors=True)
            self._draft.mkdir()
            count = min(os.cpu_count() or 1, _MOST_WORKERS)
            self._workers = ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), _start_worker)

    def _hand_out(self, fewest: int) -> None:
        while self._workers and (head := self._journal.head()) - self._through >= fewest:
            after, self._through = self._through, min(self._through + PART, head)
            folder = self._draft / str(after)
            self._parts.append(self._workers.submit(_write_part, self._home, after, self._through, folder))

    def _graph_is_empty(self) -> bool:
        with Store(self._neo4j.address()) as store:
            return store.read(statement("is_empty"), journalId=self._journal.id)[0]["empty"] and not own_definitions(
                store
            )

    def _give_up(self, cause: Exception) -> None:
        say(f"Writing to Neo4j by Cypher instead of its bulk importer: {cause}")
        self._clear()

    def _stop_workers(self) -> None:
        if self._workers:
            self._workers.shutdown(cancel_futures=True)
        self._workers, self._parts = None, []

    def _clear(self) -> None:
        self._possible = False
        self._stop_workers()
        shutil.rmtree(self._draft, ignore_errors=True)
