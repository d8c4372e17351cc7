"""A running service: the sequencer, and the work that goes on around it."""

import asyncio
import time
from typing import Any

import msgspec
from ray.exceptions import RayTaskError

from ..cases.case_file import read_case
from ..cases.explain import Explainer
from ..cases.report import Report, render
from ..cases.report_job import ReportJob
from ..cases.verdicts import close_case, labels_for
from ..core.errors import InvalidInput, NotFound, RingfenceError
from ..core.fields import Fields, Micros
from ..core.home import Home
from ..core.intake import Intake
from ..core.priority import ATTENDED, BEHIND, SPARE
from ..core.status import Status, Upkeep
from ..cypher import statement
from ..engine.background import Background
from ..engine.graph_writer import GraphWorker
from ..engine.journal import Journal
from ..engine.ring_job import RingJob
from ..engine.sequencer import Sequencer
from ..graph.neo4j_server import Neo4jAddress
from ..graph.store import Stamp, Store
from ..training.steward import Steward
from ..training.succession import Trial
from .intel_desk import IntelDesk
from .policy_desk import PolicyDesk
from .retention_job import CAUSE, RetentionJob, windows_of
from .web.host import WebHost

_GRAPH_PAUSE_S = 0.2
_RING_PAUSE_S = 1.0
_RING_REST = 4  # times as long as a search took, so that scoring keeps the processor
_LONGEST_RING_PAUSE_S = 10.0
_WEB_PAUSE_S = 1.0
_DRAIN_SECONDS = 10
_PROMOTION_RETRY_S = 60


class Service:
    def __init__(
        self, home: Home, journal: Journal, neo4j: Neo4jAddress, store: Store, stamp: Stamp, http_port: int
    ) -> None:
        self.home, self.journal, self.store, self._neo4j = home, journal, store, neo4j
        self.intake = Intake.for_home(home, live=True)
        self.sequencer = Sequencer(home, journal)
        self.explainer = Explainer(home, self.sequencer)
        self.intel = IntelDesk(home, self.sequencer)
        self.policies = PolicyDesk(home, self.sequencer)
        self.grpc_address = self.console_url = ""
        self.warnings: dict[str, str | None] = {}  # by who raised each
        self._upkeep = Upkeep()
        self._expires, self._later = bool(windows_of(home).live), list[Background]()
        self._web, self._webhook_problem = Background(WebHost, ATTENDED, home, neo4j, http_port), None
        self._reports, self._report_problem = Background(ReportJob, SPARE, home, neo4j), None
        self._graph, self._stamp = Background(GraphWorker, BEHIND, home, neo4j), stamp
        self._rings = Background(RingJob, SPARE, home, neo4j)
        self._searched, self._search_began = 0, time.monotonic()

    async def start(self) -> None:
        await self.policies.take_file()
        await self.sequencer.start()
        self.intel.warm()
        try:
            await self._after_web_check(await self._web.actor.work.remote())
        except RayTaskError as error:
            raise error.cause from None

    async def take_graph(self, stamp: Stamp) -> None:
        """Once Neo4j is up, and has been checked."""
        self._stamp = stamp
        await asyncio.wait([asyncio.ensure_future(self._graph.actor.warm.remote())], timeout=_DRAIN_SECONDS)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self.sequencer.run())
            tasks.create_task(self.sequencer.engine.watch())
            tasks.create_task(self.sequencer.rescore_degraded())
            tasks.create_task(self.policies.watch())
            tasks.create_task(self._reports.run(self._after_reports))
            tasks.create_task(self._web.run(self._after_web_check))
            tasks.create_task(self._graph.run(self._after_graph_batch))
            tasks.create_task(self._rings.run(self._after_ring_search))
            # These start only now that the service is ready, so that a restart stays quick.
            self._later.append(steward := Background(Steward, SPARE, self.home, self._neo4j))
            tasks.create_task(steward.run(self._after_upkeep))
            if self._expires:
                self._later.append(retention := Background(RetentionJob, SPARE, self.home, self._neo4j))
                tasks.create_task(retention.run(self._after_retention))

    async def drain(self) -> None:
        """Gives Neo4j a moment to catch up. What it misses is written after the next start."""
        until = time.monotonic() + _DRAIN_SECONDS
        while self.status().graph_lag_events and not self._graph.error and time.monotonic() < until:
            await asyncio.sleep(0.05)

    def status(self) -> Status:
        head, referee, engine = self.journal.head(), self.sequencer.referee, self.sequencer.engine
        problems = self._graph.error, self._rings.error, self._reports.error
        warnings = self.policies.problem, self._report_problem, self._webhook_problem, self._web.error
        upkeep = msgspec.structs.asdict(self._upkeep)
        warnings += (*upkeep.pop("warnings"), *(job.error for job in self._later), *engine.warnings())
        return Status(
            **upkeep,
            ready=bool(engine.ready),
            replicas=len(engine.ready),
            model_version=self.journal.epoch().model_version,
            policy_version=referee.version,
            shadow=referee.policy.shadow,
            breaker_open=referee.breaker_open,
            awaiting_rescore=self.journal.degraded_count(),
            journal_events=head,
            graph_lag_events=head - self._stamp.cursor,
            set_aside_events=self._stamp.set_aside + len(engine.crashes),
            ring_lag_events=head - self._searched,
            problems=list(dict.fromkeys(filter(None, problems))),
            warnings=list(filter(None, (*warnings, *self.warnings.values()))),
            grpc_address=self.grpc_address,
            console_url=self.console_url,
            neo4j_uri=self._neo4j.uri,
        )

    async def judge(self, verdict: Fields) -> int:
        def prepare() -> list[Any]:
            with Journal(self.home) as journal:
                return labels_for(verdict, self.intake, journal, self.store)

        labels = await asyncio.to_thread(prepare)
        await self.sequencer.submit(labels)
        await asyncio.to_thread(close_case, verdict, self.intake, self.store)
        return len(labels)

    async def report(self, case_id: str) -> Report:
        return await asyncio.to_thread(lambda: render(self.home, read_case(self.store, case_id)))

    async def _after_retention(self, result: tuple[float, int]) -> float:
        pause, since = result
        if since:
            await self.sequencer.rebuild(CAUSE, None, since)
        return pause

    async def _after_upkeep(self, result: tuple[float, Upkeep, Trial | None]) -> float:
        pause, self._upkeep, won = result
        self.warnings["promotion"] = None
        if won and self.journal.epoch().model_version == won.against:
            try:
                await self.sequencer.promote(won.challenger, "its trial")
            except RingfenceError as error:
                self.warnings["promotion"] = f"{won.challenger} won its trial, but is not live. {error}"
                return _PROMOTION_RETRY_S
        return pause

    async def _after_web_check(self, result: tuple[str, str | None]) -> float:
        self.console_url, self._webhook_problem = result
        return _WEB_PAUSE_S

    async def _after_reports(self, result: tuple[float, str | None]) -> float:
        pause, self._report_problem = result
        return pause

    async def _after_graph_batch(self, result: tuple[Stamp, list[dict[str, Any]]]) -> float:
        self._stamp, verdicts = result
        for verdict in verdicts:
            try:
                labels, problem = await self.judge(verdict["fields"] | {"reported_at": Micros(verdict["at"])}), None
            except (InvalidInput, NotFound) as error:
                labels, problem = 0, str(error)
            closing = {"node": verdict["node"], "labels": labels, "problem": problem}
            await asyncio.to_thread(self.store.write, statement("close_verdict"), **closing)
        return _GRAPH_PAUSE_S if self.journal.head() - self._stamp.cursor < 1_000 else 0

    async def _after_ring_search(self, searched: int) -> float:
        self._searched, took = searched, time.monotonic() - self._search_began
        pause = min(max(_RING_REST * took, _RING_PAUSE_S), _LONGEST_RING_PAUSE_S)
        self._search_began = time.monotonic() + pause
        return pause
