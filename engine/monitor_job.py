"""Monitoring in the service. It rides on the ring job's engine, a little at a time, and leaves a report in the home."""

import logging
import time
from collections import Counter
from collections.abc import Iterable

import msgspec
import numpy as np

from ..core import clock
from ..core.clock import DAY, HOUR
from ..core.errors import RingfenceError
from ..core.events import Payment
from ..core.home import Home
from ..core.monitoring import Day, Monitoring
from ..core.rows import INDICATOR
from ..core.tables import Array
from ..cypher import statement
from ..graph.store import Store
from .drift import outcome_changes
from .host import EngineHost
from .labelling import latest_label, matured_before, truth_so_far
from .monitor import DAYS, Monitor, noted

_FIRST_TURN_S, _LONGEST_TURN_S = 0.2, 5
_REST = 50  # times as long as a look took
_SHORTEST_REST_S, _REST_AFTER_FAILURE_S, _LONGEST_REST_S = 3, 10, 60

log = logging.getLogger(__name__)


class MonitorJob:
    def __init__(self, home: Home, host: EngineHost, store: Store) -> None:
        self._home, self._host, self._store = home, host, store
        self._monitor, earlier = Monitor(host.engine, self._payments), Monitoring.load(home)
        self._latest, self._flagged = earlier.latest, dict[int, bool]()
        self._of_outcomes = [finding for finding in earlier.findings if finding.kind in ("alert_rate", "precision")]
        self._reported, self._due, self._turn_s = -1, 0.0, _FIRST_TURN_S
        msgspec.structs.replace(earlier, caught_up=False).save(home)

    def take(self, rows: Array) -> None:
        """After each catching up, with the new rows. Its own failure holds nothing else up."""
        if len(indicators := rows["time"][rows["kind"] == INDICATOR]):
            self._latest["indicator"] = int(indicators.max())
        if self._reported == self._host.position or time.monotonic() < self._due:
            return
        began = time.process_time()
        try:
            while self._monitor.step():
                if time.process_time() - began > self._turn_s and self._reported < 0:
                    # The first weeks go in turns. These grow, as under load they are rare and new payments fill them.
                    self._turn_s = min(2 * self._turn_s, _LONGEST_TURN_S)
                    return
            stepped, report = time.process_time(), self._report()
            self._reported, rest = self._host.position, _REST * (time.process_time() - stepped)
        except Exception as error:
            log.warning("Monitoring failed: %s", error, exc_info=not isinstance(error, RingfenceError))
            report = msgspec.structs.replace(Monitoring.load(self._home), problem=f"Monitoring failed: {error}")
            rest = _REST_AFTER_FAILURE_S
        report.save(self._home)
        self._due = time.monotonic() + min(max(rest, _SHORTEST_REST_S), _LONGEST_REST_S)

    def _report(self) -> Monitoring:
        monitor, index, days = self._monitor, self._host.engine.index, list[Day]()
        findings = monitor.look()
        if index.payment_count:
            days, self._latest["payment"] = self._days(monitor.now), int(index.payments["time"].max())
            self._of_outcomes = noted(self._of_outcomes, outcome_changes(days), monitor.now)
        if latest_label(index) > 0:
            self._latest["label"] = latest_label(index)
        return Monitoring(
            model_version=self._host.epoch.model_version,
            checked_at=clock.now(),
            caught_up=True,
            days_known=monitor.days_known,
            score_drift=monitor.score_drift,
            input_drift=monitor.input_drift,
            days=days,
            findings=sorted([*findings, *self._of_outcomes], key=lambda finding: (not finding.active, -finding.until)),
            latest=self._latest,
        )

    def _days(self, now: int) -> list[Day]:
        """Exact: from the hourly totals in Neo4j, and the decision on each payment that is now known as fraud."""
        index, hour = self._host.engine.index, now // HOUR
        totals = self._store.read(statement("sum_tallies"), after=hour - 24 * DAYS, through=hour)
        back = (hour - index.payments["time"] // HOUR) // 24
        numbers = np.flatnonzero(np.isin(back, [row["daysBack"] for row in totals]))
        numbers = numbers[truth_so_far(index, numbers) == 1]
        frauds = dict(zip(index.payments["seq"][numbers].tolist(), back[numbers].tolist(), strict=True))
        self._flagged = {seq: flagged for seq, flagged in self._flagged.items() if seq in frauds}
        for seq, payment in self._payments(frauds.keys() - self._flagged.keys()).items():
            carrier = self._host.journal.scored("transaction", payment.source, payment.id)[1]
            if carrier and carrier.decision:
                self._flagged[seq] = carrier.decision.live_action != "allow"
        counts = Counter((frauds[seq], flagged) for seq, flagged in self._flagged.items())
        matured = matured_before(index, self._host.engine.model, now)
        return [
            Day(
                until=(until := (hour + 1) * HOUR - (day := row["daysBack"]) * DAY),
                payments=row["payments"],
                degraded=row["degraded"],
                alerts=row["payments"] - row["allowed"],
                frauds=counts[day, False] + counts[day, True],
                caught=counts[day, True],
                matured=until <= matured,
            )
            for row in totals
        ]

    def _payments(self, seqs: Iterable[int]) -> dict[int, Payment]:
        entries = self._host.journal.at(seqs)
        return {seq: entry.event for seq, entry in entries.items() if isinstance(entry.event, Payment)}
