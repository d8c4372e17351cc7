"""Hindsight, in the background and with an engine of its own: it keeps rings and risks up to date in Neo4j."""

import gc
import shutil
import time
from collections.abc import Iterable
from typing import Any

import numpy as np

from ..core.clock import DAY, SECOND, parse_duration
from ..core.events import Payment
from ..core.home import Home
from ..core.rows import ACCOUNT_LABEL, PAYMENT, PAYMENT_LABEL, ROW, VOID
from ..core.settings import settings
from ..core.tables import Array, grown
from ..graph import ring_store
from ..graph.batch import Batch, Risks
from ..graph.hindsight import flows_of
from ..graph.index import LiveIndex
from ..graph.neo4j_server import Neo4jAddress
from ..graph.ring_profile import profile_ring
from ..graph.rings import FoundRing
from ..graph.store import Store
from .host import EngineHost
from .journal import Journal
from .look_back import LookBack, Things
from .monitor_job import MonitorJob
from .ratings import rate_sessions
from .ring_search import PaymentLabels, search_rings
from .snapshots import state_of
from .supervisor import EngineSettings

WINDOW = 45 * DAY
# A ring that has been quiet for so long is left as it is: part of it may lie before the window.
SETTLED = 25 * DAY
MOST_SEARCHED = 500_000
FIRST_SEARCH = 200_000  # payments, however old, so that imported history shows its rings
FEWEST_FOR_SNAPSHOT = 2_000  # new events
_SCORED_AT_ONCE = 4_096
_RATED_AT_ONCE = 5_000
_FOR_RINGS = (PAYMENT, PAYMENT_LABEL, ACCOUNT_LABEL, VOID)


def _has_room(home: Home, host: EngineHost) -> bool:
    """A snapshot must never take the space that the journal needs."""
    size = sum(getattr(value, "nbytes", 0) for value in state_of(host.engine).values())
    return shutil.disk_usage(home.snapshots).free > 2 * size


class _Learned:
    """What the job has made of the events so far. It is saved beside the engine."""

    def __init__(self) -> None:
        self.log_odds, self.labels, self.things = np.zeros(0), PaymentLabels(np.zeros(0, ROW)), Things()
        self.searched = 0


class RingJob:
    """As its engine answers no payment, it writes the snapshots too."""

    def __init__(self, home: Home, neo4j: Neo4jAddress) -> None:
        self._home, self._journal, self._store = home, Journal(home), Store(neo4j)
        every = settings(home, "engine", EngineSettings).snapshot_every
        self._snapshot_seconds = parse_duration("snapshot_every", every) / SECOND
        self.host: EngineHost | None = None

    def work(self) -> int:
        """Returns the last event that it has searched. It stays behind Neo4j, whose nodes it adds to."""
        through = self._store.stamp(self._journal.id).cursor
        epoch = self._journal.epoch(through)
        if self.host is None or self.host.epoch != epoch:
            self._forget()
            if epoch != self._journal.epoch():  # loading takes minutes, and Neo4j is about to reach a newer one
                return 0
            self.host, self._learned, self._untold = EngineHost(self._home, epoch), _Learned(), np.zeros(0, ROW)
            self._look_back = LookBack(self.host, self._store, self._learned.things)
            self._monitor: MonitorJob | None = None
            self._written: dict[str, dict[str, Any]] = {}
        if through < self.host.position:  # Neo4j was restored, and is catching up
            self._forget()
            return 0
        try:
            self._advance(self.host, through)
        except KeyError:
            if epoch == self._journal.epoch():
                raise
            return 0  # retention or an undo has since taken events from the journal. The next engine lacks them too
        return through

    def _advance(self, host: EngineHost, through: int) -> None:
        learned = self._learned
        taken = host.catch_up(through, rings=learned)
        self._untold = np.concatenate([self._untold, taken]) if len(self._untold) else taken  # kept, should Neo4j fail
        learned.labels.take(self._untold)
        self._look_back.take(self._untold)
        rate_sessions(host, self._untold, self._store)
        if host.engine.index.payment_count and (
            not learned.searched or np.isin(self._untold["kind"], _FOR_RINGS).any()
        ):
            self._search(host)
        self._monitor = self._monitor or MonitorJob(self._home, host, self._store)
        self._monitor.take(self._untold)
        learned.searched, self._untold = through, np.zeros(0, ROW)
        self._save(host)

    def _forget(self) -> None:
        """So that two engines never take up memory at once."""
        for name in ("_learned", "_look_back", "_monitor"):
            vars(self).pop(name, None)
        self.host = None
        gc.collect()

    def _save(self, host: EngineHost) -> None:
        if (snapshots := host.snapshots) is None or host.epoch != self._journal.epoch():
            return
        snapshots.tidy()
        position, path = next(iter(snapshots.stored().items()), (0, None))
        due = path is None or time.time() - path.stat().st_mtime >= self._snapshot_seconds
        if due and host.position - position >= FEWEST_FOR_SNAPSHOT and _has_room(self._home, host):
            snapshots.save(host.position, {"engine": host.engine, "rings": self._learned})
            if host.epoch != self._journal.epoch():  # an erasure came in between
                snapshots.stored()[host.position].unlink()

    def _search(self, host: EngineHost) -> None:
        index = host.engine.index
        times, first = index.payments["time"], self._learned.searched == 0
        in_window = times >= times.max() - WINDOW
        in_window[-FIRST_SEARCH:] |= first
        payments = np.flatnonzero(in_window)[-MOST_SEARCHED:].astype(np.int32)
        self._score(host, payments if first else flows_of(index, payments)["payment"], rate=first)
        found = search_rings(host.engine, payments, np.nan_to_num(self._learned.log_odds), self._learned.labels)
        settled = int(times[payments].min()) + (WINDOW - SETTLED if len(payments) < index.payment_count else 0)
        settled = min(settled, int(times.max()) - DAY)
        self._keep(index, [ring for ring in found if times[ring.payments[-1]] >= settled], payments, settled)

    def _score(self, host: EngineHost, payments: Array, *, rate: bool) -> None:
        self._learned.log_odds = grown(self._learned.log_odds, host.engine.index.payment_count, np.nan)
        payments = payments if rate else payments[np.isnan(self._learned.log_odds[payments])]
        payments = payments[~np.isin(host.engine.index.payments["seq"][payments], list(self._journal.crashes()))]
        parts = [payments[start : start + _SCORED_AT_ONCE] for start in range(0, len(payments), _SCORED_AT_ONCE)]
        risks = []
        for part in parts:
            self._learned.log_odds[part] = (scores := host.engine.payments.score(part)).log_odds
            risks.append(host.answerer(0).risks(scores))
        if rate and risks:
            self._rate(host, payments, np.concatenate(risks))

    def _rate(self, host: EngineHost, payments: Array, risks: Array) -> None:
        """Imported history has no decisions, yet its accounts need a risk: from their latest and riskiest payments."""
        index = host.engine.index
        chosen = self._learned.log_odds[payments] > host.engine.model.thresholds.step_up
        for nodes in index.parties[payments].T:
            chosen[len(nodes) - 1 - np.unique(nodes[::-1], return_index=True)[1]] = True
        seqs, risks = index.payments["seq"][payments[chosen]].tolist(), risks[chosen].tolist()
        for start in range(0, len(seqs), _RATED_AT_ONCE):
            batch, part = Batch(), slice(start, start + _RATED_AT_ONCE)
            events = self._lookup(seqs[part])
            for seq, risk in zip(seqs[part], risks[part], strict=True):
                batch.rate(events[seq], Risks(*risk))
            self._store.run(batch.statements())

    def _keep(self, index: LiveIndex, found: list[FoundRing], searched: Array, settled: int) -> None:
        stored, seqs = ring_store.stored_rings(self._store, settled), index.payments["seq"]
        found_seqs = [frozenset(seqs[ring.payments].tolist()) for ring in found]
        succession = ring_store.succeed(found_seqs, stored, ring_store.next_ring_number(self._store))
        # A ring that outlasts the window keeps its payments from before it.
        inherited, rows = succession.inherited(stored), {}
        known = np.flatnonzero(np.isin(seqs, [seq for payments in inherited.values() for seq in payments]))
        unsearched = {int(seqs[number]): number for number in np.setdiff1d(known, searched).tolist()}
        for id, ring in zip(succession.ids, found, strict=True):
            earlier = sorted((unsearched[seq], p) for seq, p in inherited[id].items() if seq in unsearched)
            whole = FoundRing(*(np.array([*(pair[at] for pair in earlier), *ring[at]]) for at in range(2)))
            rows[id] = ring_store.ring_row(id, profile_ring(index, whole, self._lookup))
        changed = [row for id, row in rows.items() if row != self._written.get(id)]
        if changed or succession.merged or succession.dissolved:
            ring_store.write_rings(self._store, changed, succession)
        self._written = rows

    def _lookup(self, seqs: Iterable[int]) -> dict[int, Payment]:
        return {seq: entry.event for seq, entry in self._journal.at(seqs).items() if isinstance(entry.event, Payment)}
