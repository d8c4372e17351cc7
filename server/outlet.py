"""Where a command sends its events: to the home's service if one runs, else straight into the journal."""

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from typing import IO, TYPE_CHECKING, Any, Protocol

import msgspec

from ..core import clock, locks
from ..core.errors import Conflict, RingfenceError, Unavailable
from ..core.events import Event, ModelChange, encode_event
from ..core.home import Home
from ..core.progress import say, throttled
from ..engine.admission import Admission
from ..engine.graph_writer import GraphWriter
from ..engine.journal import Journal
from ..graph.neo4j_server import Neo4jLease
from ..graph.store import Store
from ..intel.document import Document, Receipt
from ..proto import ringfence_pb2 as pb
from .client import Client, receipts

if TYPE_CHECKING:
    from ..engine.first_load import FirstLoad
    from ..intel.hub import Hub

_FACTS_AT_ONCE = 10_000
_POLL_SECONDS = 0.1
_GRAPH_PATIENCE_SECONDS = 30


class Outlet(Protocol):
    def add(self, events: Sequence[Event], *, history: bool = False) -> list[bool | RingfenceError]: ...

    def add_intel(self, document: Document) -> Receipt: ...

    def rebuild(self, cause: str | None = None, author: str | None = None) -> None: ...

    def promote(self, version: str, author: str) -> None: ...

    def adopt(self, policy: str, author: str, note: str | None) -> None: ...

    def wait_for_graph(self) -> int:
        """Until Neo4j holds what the journal holds now. Returns the last event's number."""
        ...


def _report_lag(lag: int) -> None:
    say(f"Writing to Neo4j: {lag:,} events to go")


class _Direct:
    def __init__(self, home: Home, journal: Journal, neo4j: Neo4jLease | None, stack: ExitStack) -> None:
        self._home, self._journal, self._neo4j, self._stack = home, journal, neo4j, stack
        self._first_load: FirstLoad | None = None

    @cached_property
    def _hub(self) -> Hub:
        from ..intel.hub import Hub

        return Hub(self._home)

    def add_intel(self, document: Document) -> Receipt:
        facts, receipt = self._hub.facts(document)
        for start in range(0, len(facts), _FACTS_AT_ONCE):
            receipt.count(part := facts[start : start + _FACTS_AT_ONCE], self.add(part))
        return receipt

    def add(self, events: Sequence[Event], *, history: bool = False) -> list[bool | RingfenceError]:
        admission = Admission(self._journal, events)
        results = [admission.admit(event, imported=history) for event in events]
        self._journal.append(admission.entries)
        if history and self._neo4j:
            self._keep_up(self._neo4j)
        return [result if isinstance(result, Conflict) else result.new for result in results]

    def _keep_up(self, neo4j: Neo4jLease) -> None:
        from ..engine.first_load import FirstLoad

        self._first_load = self._first_load or self._stack.enter_context(FirstLoad(self._home, self._journal, neo4j))
        self._first_load.keep_up()

    def rebuild(self, cause: str | None = None, author: str | None = None) -> None:
        if event := self._journal.next_rebuild(cause, author):
            self.add([event])

    def promote(self, version: str, author: str) -> None:
        self.add([ModelChange(time=clock.now(), stamped=True, version=version, author=author)])

    def adopt(self, policy: str, author: str, note: str | None) -> None:
        from ..engine.policies import next_policy

        if change := next_policy(self._journal, policy, author, note):
            self.add([change])

    def wait_for_graph(self) -> int:
        assert self._neo4j
        if self._first_load:
            self._first_load.finish()
        with Store(self._neo4j.address()) as store:
            return GraphWriter(self._journal, store).catch_up(throttled(_report_lag)).cursor


class _Remote:
    def __init__(self, client: Client) -> None:
        self._client = client

    def add_intel(self, document: Document) -> Receipt:
        published = None if document.published is None else clock.to_datetime(document.published)
        fields: dict[str, Any] = msgspec.structs.asdict(document) | {"published": published}
        return self._client.add_intel(pb.IntelDocument(**fields))

    def add(self, events: Sequence[Event], *, history: bool = False) -> list[bool | RingfenceError]:
        request = pb.AppendRequest(events=map(encode_event, events), history=history)
        return receipts(self._client.call(self._client.admin.Append, request, None))

    def rebuild(self, cause: str | None = None, author: str | None = None) -> None:
        self._client.call(self._client.admin.Rebuild, pb.RebuildRequest(cause=cause or "", author=author or ""), None)

    def promote(self, version: str, author: str) -> None:
        self._client.call(self._client.admin.Promote, pb.PromoteRequest(version=version, author=author), None)

    def adopt(self, policy: str, author: str, note: str | None) -> None:
        self._client.call(self._client.admin.Adopt, pb.AdoptRequest(text=policy, author=author, note=note or ""), None)

    def wait_for_graph(self) -> int:
        target, report, healthy_at = self._client.status().journal_events, throttled(_report_lag), time.monotonic()
        while (lag := target - (status := self._client.status()).journal_events + status.graph_lag_events) > 0:
            if not status.problems:
                healthy_at = time.monotonic()
            elif time.monotonic() - healthy_at > _GRAPH_PATIENCE_SECONDS:
                raise Unavailable(f"The events are journaled, and will reach Neo4j later. {status.problems[0]}")
            report(lag)
            time.sleep(_POLL_SECONDS)
        return target


def try_writer_lock(home: Home) -> IO[str] | None:
    if lock := locks.try_hold(home.writer_lock):
        home.service_address.unlink(missing_ok=True)
    return lock


@contextmanager
def outlet_for(home: Home, neo4j: Neo4jLease | None = None) -> Iterator[Outlet]:
    """With no service and no Neo4j, the graph catches up the next time that either runs."""
    waiting = throttled(lambda _: say("Waiting for another command that is using this home"))
    with ExitStack() as stack:
        outlet: Outlet | None = None
        while outlet is None:
            if lock := try_writer_lock(home):
                stack.enter_context(lock)
                outlet = _Direct(home, stack.enter_context(Journal(home)), neo4j, stack)
            else:
                with suppress(Unavailable):
                    outlet = _Remote(stack.enter_context(Client.for_home(home.path)))
                waiting(0)
                time.sleep(0 if outlet else _POLL_SECONDS)
        yield outlet
