"""A service under load from clients that retry, and the audit of what they were told."""

import itertools
import math
import os
import signal
import subprocess
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil
from harness import RINGFENCE

from ringfence.core.decision import Decision
from ringfence.core.errors import RingfenceError, Unavailable
from ringfence.core.events import DEFAULT_SOURCE, Payment, id_key
from ringfence.core.home import Home
from ringfence.engine.answers import DECISION, decode_answers
from ringfence.engine.host import EngineHost
from ringfence.engine.journal import Journal
from ringfence.engine.turn import ask_about
from ringfence.fusion.lists import Lists
from ringfence.fusion.policy import Policy
from ringfence.fusion.referee import Referee
from ringfence.graph.neo4j_server import running_neo4j
from ringfence.graph.store import Store
from ringfence.proto import ringfence_pb2 as pb
from ringfence.server.client import Client

CLIENTS, DEADLINE_S, PATIENCE_S = 4, 1.0, 300
TOLERANCE = 1e-4  # in log-odds
COUNT = "UNWIND $ids AS id RETURN id, COUNT { (:Transaction {transactionId: id}) } AS copies"


def until(condition: Callable[[], Any]) -> Any:
    """A service that is away is not yet there."""
    last, cause = time.monotonic() + PATIENCE_S, None
    while time.monotonic() < last:
        try:
            if result := condition():
                return result
        except RingfenceError as error:
            cause = error
        time.sleep(0.1)
    raise TimeoutError(f"Still not so after {PATIENCE_S} s") from cause


def log_odds(decision: Decision) -> float:
    parts = decision.components
    return decision.bias + (parts.behavior or 0) + (parts.graph or 0) + (parts.threat or 0)


class Trial:
    def __init__(self, home: Home, payments: Iterator[pb.Payment], per_second: int, **environment: str) -> None:
        self.home, self._payments, self._pause = home, payments, CLIENTS / per_second
        self._environment, self._ports = os.environ | environment, ["--port", 0, "--http-port", 0]
        self.answers: dict[str, Decision] = {}
        self.counts, self._audited, self._lock = Counter[str](), 0, threading.Lock()
        self._stopping, self._host = threading.Event(), None
        self.faulty: dict[str, set[str]] = {"lost": set(), "duplicated": set(), "diverged": set()}

    def __enter__(self) -> Trial:
        self.start()
        self.client = Client.for_home(self.home.path)
        self._ports[1] = self.home.service_address.read_text().rpartition(":")[2]
        self._clients = [threading.Thread(target=self._send, daemon=True) for _ in range(CLIENTS)]
        for thread in self._clients:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        os.killpg(self.server.pid, signal.SIGINT)
        self.server.wait()

    def start(self) -> None:
        command = [RINGFENCE, "serve", *map(str, self._ports), "--home", self.home.path]
        self.server = subprocess.Popen(command, env=self._environment, stdout=2, process_group=0)
        self.home.service_address.unlink(missing_ok=True)
        until(lambda: self.server.poll() is not None or self.home.is_served)
        assert self.server.poll() is None, "The service did not start"

    def processes(self, title: str) -> list[psutil.Process]:
        """Of those that this trial started. A Neo4j may have outlived the server that started it."""
        found = []
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                found += [process] if title in " ".join(process.cmdline()) else []
        return found

    def next_payment(self) -> pb.Payment:
        with self._lock:
            return next(self._payments)

    def ask(self, payment: pb.Payment) -> Decision | None:
        """As a switch does: the same id until there is an answer."""
        while not self._stopping.is_set():
            try:
                answer = self.client.score(payment, timeout_s=DEADLINE_S)
            except Unavailable:
                self.counts["retries"] += 1
                time.sleep(0.1)
                continue
            with self._lock:
                if self.answers.setdefault(payment.id, answer) != answer:
                    self.faulty["diverged"].add(payment.id)
            return answer
        return None

    def finish_load(self) -> None:
        self._pause = math.inf
        for thread in self._clients:
            thread.join()

    def recover(self) -> None:
        """Until the engine answers again, and Neo4j holds all that has been answered."""
        until(lambda: not self.ask(self.next_payment()).degraded)
        head = until(lambda: self.client.status().journal_events)
        with Journal(self.home) as journal, Store(until(lambda: running_neo4j(self.home))) as store:
            until(lambda: store.stamp(journal.id).cursor >= head)
        # Neo4j shows a commit's cursor a moment before its index entries. The service reports it afterwards.
        until(lambda: (status := self.client.status()).journal_events - status.graph_lag_events >= head)

    def audit(self, *, everything: bool = False) -> None:
        with self._lock:
            answers = dict(itertools.islice(self.answers.items(), 0 if everything else self._audited, None))
            self._audited = len(self.answers)
        self.recover()
        with Store(running_neo4j(self.home)) as store:
            for row in store.read(COUNT, ids=list(answers)):
                if row["copies"] != 1:
                    self.faulty["duplicated" if row["copies"] else "lost"].add(row["id"])
        self._replay(answers, fresh=everything)

    def _replay(self, answers: dict[str, Decision], *, fresh: bool) -> None:
        """By an engine that has met no fault and no snapshot: it has only read the journal."""
        with Journal(self.home) as journal:
            host = self._host = EngineHost(self.home, journal.epoch()) if fresh or not self._host else self._host
            host.step_through(journal.head())
            entries = journal.find(id_key(Payment, DEFAULT_SOURCE, id) for id in answers)
        self.faulty["lost"] |= answers.keys() - {entry.event.id for entry in entries.values()}
        scored = [(entry.seq, entry.event) for entry in entries.values() if not answers[entry.event.id].degraded]
        referee = Referee(Policy(), Lists())
        for part in (scored[start : start + 256] for start in range(0, len(scored), 256)):
            asked = ask_about(part, DECISION, 0, [referee.prospect(event) for _, event in part])
            for (_, event), again in zip(part, decode_answers(host.dry_run(asked, 0)), strict=True):
                if abs(log_odds(again.decision) - log_odds(answers[event.id])) > TOLERANCE:
                    self.faulty["diverged"].add(event.id)

    def _send(self) -> None:
        while self._pause < math.inf and self.ask(self.next_payment()):
            time.sleep(min(self._pause, 1))

    def figures(self) -> dict[str, Any]:
        with self._lock:
            degraded = sum(answer.degraded for answer in self.answers.values())
        found = {name: len(ids) for name, ids in self.faulty.items()}
        found |= {f"first_{name}": min(ids) for name, ids in self.faulty.items() if ids}
        return found | {"answers": len(self.answers), "degraded": degraded, **self.counts}


def size_of(*paths: Path) -> int:
    total = 0
    for path in paths:
        with suppress(FileNotFoundError):
            total += path.stat().st_size
    return total
