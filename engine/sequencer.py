"""Puts every event in one order: it coalesces what is waiting, asks the engine, commits, and only then replies."""

import asyncio
import itertools
import logging
import math
import threading
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, cast

from ..core import clock
from ..core.decision import Decision
from ..core.errors import Overloaded, Unavailable
from ..core.events import Event, ModelChange, Rebuild, Scored
from ..core.home import Home
from ..core.priority import FIRST, take_rank
from .answers import DECISION, NO_ANSWER, decode_answers
from .journal import Entry, Journal
from .policies import next_policy, referee_at
from .sharing import Sharing, answers_in
from .supervisor import EngineSupervisor
from .turn import Request, Result, Turn, ask_about, complete

EVENTS_PER_TURN = 256
MOST_WAITING = 50_000
LONGEST_WAIT_S = 30.0
_RESCORED_AT_ONCE = 32  # few, as live payments wait behind them
_RESCORE_PAUSE_S = 0.5
_CHECKPOINT_PAUSE_S = 0.5
_QUIET_SECONDS = 5  # between two reports of a failed commit
# Kept back from a caller's deadline, to commit and deliver a degraded answer.
_RESERVE_SHARE, _LEAST_RESERVE_S, _MOST_RESERVE_S = 0.25, 0.005, 0.5

log = logging.getLogger(__name__)


class Sequencer:
    def __init__(self, home: Home, journal: Journal) -> None:
        self._between_turns, self._changing = asyncio.Lock(), asyncio.Lock()
        self.journal, self.engine = journal, EngineSupervisor(home, journal, self._wake, self._between_turns)
        self._home, self._sharing = home, Sharing(self.engine)
        self._recall_referee()
        self._loop = asyncio.get_running_loop()
        self._queue: deque[Request] = deque()
        self._waiting, self._quiet_until = 0, 0.0
        self._alarm, self._alarm_at, self._idle = asyncio.Event(), math.inf, False

    async def start(self) -> None:
        if self.journal.awaits_rebuild():  # an import was cut short
            await self.rebuild()
        else:
            self.engine.install(await self.engine.warm(self.journal.epoch()))

    async def run(self) -> None:
        take_rank(FIRST)
        stopped = threading.Event()
        threading.Thread(target=self._checkpoint, args=[stopped], daemon=True).start()
        try:
            await self._take_turns()
        finally:
            stopped.set()

    async def _take_turns(self) -> None:
        while True:
            async with self._between_turns:
                requests = self._take()
                if requests:
                    await self._turn(requests)
            if requests:
                await asyncio.sleep(0)  # replies go out, and new requests come in
            else:
                await self._sleep(self._queue, idle=True)

    async def submit(
        self,
        events: Sequence[Event],
        want: int = NO_ANSWER,
        seconds_left: float | None = None,
        *,
        imported: bool = False,
    ) -> list[Result]:
        if self._waiting + len(events) > MOST_WAITING:
            raise Overloaded(f"Over {MOST_WAITING} events are waiting")
        patience = LONGEST_WAIT_S
        if seconds_left is not None:
            reserve = min(max(_RESERVE_SHARE * seconds_left, _LEAST_RESERVE_S), _MOST_RESERVE_S)
            patience = min(seconds_left - reserve, patience)
        due, starts = self._loop.time() + patience, range(0, len(events), EVENTS_PER_TURN)
        requests = [Request(events[start : start + EVENTS_PER_TURN], want, due, imported) for start in starts]
        self._queue += requests
        self._waiting += len(events)
        if self._idle or due < self._alarm_at:
            self._wake()
        try:
            return [result for request in requests for result in await request.results]
        finally:
            self._waiting -= len(events)

    async def dry_run(self, events: Sequence[Scored], want: int) -> list[Decision]:
        """Scores each event as if it came next. Nothing is kept."""
        self.journal.erasures.refresh()
        referee, events = self.referee, [cast(Scored, self.journal.erasures.event(event)) for event in events]
        prospects = [referee.prospect(event) for event in events]
        asked = ask_about([(0, event) for event in events], want, self._policy, prospects)
        answers = decode_answers(await self.ask_engine("dry_run", asked, self.journal.head())) if events else []
        cited = self.journal.at(edge[0] for answer in answers for edge in answer.evidence or ())
        return [
            complete(answer, event, None, referee, prospect, cited, count=False)
            for answer, event, prospect in zip(answers, events, prospects, strict=True)
        ]

    async def ask_engine(self, method: str, *arguments: Any) -> Any:
        """For questions that change nothing."""
        if not self.engine.ready:
            raise Unavailable("The engine is restarting")
        answer = await self.engine.ready[-1].link.call(method, *arguments)
        async with self._between_turns:  # whatever the engine had seen is now journaled
            return answer

    async def rebuild(self, cause: str | None = None, author: str | None = None, since: int = 0) -> None:
        """Brings imported history, or a journal that was edited for some cause, into the live state."""
        async with self._changing:
            if event := self.journal.next_rebuild(cause, author, since):
                await self._change(event)

    async def promote(self, version: str, author: str) -> None:
        async with self._changing:
            await self._change(ModelChange(time=clock.now(), stamped=True, version=version, author=author))

    async def adopt(self, text: str, author: str, note: str | None = None) -> None:
        """Puts a checked policy in force, from the next turn."""
        async with self._between_turns:
            if change := next_policy(self.journal, text, author, note):
                self.journal.append([Entry(self.journal.head() + 1, change)])
                self._recall_referee()

    async def rescore_degraded(self) -> None:
        """For ever. The first answer stands, and the engine's view of the event is journaled beside it."""
        while True:
            entries = self.journal.degraded(_RESCORED_AT_ONCE) if self.engine.ready else []
            began, subjects = self._loop.time(), [self.journal.subject_of(entry) for entry in entries]
            never = [own.seq in self.engine.crashes or not isinstance(own.event, Scored) for own in subjects]
            if fatal := [entry.seq for entry in itertools.compress(entries, never)]:
                with suppress(Unavailable):
                    self.journal.stop_rescoring(fatal)
            elif entries:
                events = [own.event for own in subjects]
                self._queue.append(
                    request := Request(events, DECISION, began + LONGEST_WAIT_S, again=[e.seq for e in entries])
                )
                self._wake()
                with suppress(Unavailable):
                    await request.results
                    await asyncio.sleep(self._loop.time() - began)  # at most half of the engine's time
                    continue
            await asyncio.sleep(_RESCORE_PAUSE_S)

    def _checkpoint(self, stopped: threading.Event) -> None:
        with Journal(self._home) as journal:
            while not stopped.wait(_CHECKPOINT_PAUSE_S):
                journal.checkpoint()

    def _recall_referee(self) -> None:
        self._policy, self.referee = referee_at(self.journal, self.journal.head() + 1)

    async def _change(self, event: Rebuild | ModelChange) -> None:
        """The old engine answers until the new one is warm."""
        member = await self.engine.warm(self.journal.epoch().after(event))
        try:
            async with self._between_turns:
                self.journal.append([Entry(self.journal.head() + 1, event)])
                self.engine.install(member)
        except BaseException:
            self.engine.retire(member)
            raise

    def _take(self) -> list[Request]:
        taken: list[Request] = []
        if not self.engine.ready:
            now, queue, self._queue = self._loop.time(), self._queue, deque()
            for request in queue:
                (taken if request.want == NO_ANSWER or request.due <= now else self._queue).append(request)
            return taken
        room = EVENTS_PER_TURN
        while self._queue and (room := room - len(self._queue[0].events)) >= 0:
            taken.append(self._queue.popleft())
        return taken

    async def _turn(self, requests: list[Request]) -> None:
        call = None
        try:
            turn = Turn(self.journal, self.referee, requests, self.engine.crashes)
            if self.engine.ready and turn.needs_answers:
                call = self._sharing.step(*turn.for_engine(self._policy))
                if await self._in_time(call, requests):
                    return turn.commit(answers_in(call.result()))
                self._sharing.give_up(call)
            unanswered = turn.commit_without_engine(self._loop.time())
            self._queue.extendleft(reversed(unanswered))
            if call is None and turn.entries:
                self._sharing.follow(turn.entries[-1].seq)
        except Exception as error:
            if self._loop.time() > self._quiet_until:
                self._quiet_until = self._loop.time() + _QUIET_SECONDS
                log.error("Nothing of a batch was stored: %s", error, exc_info=not isinstance(error, Unavailable))
            self._recall_referee()
            if call is not None:
                self.engine.install(None)
            for request in requests:
                if not request.results.done():
                    request.results.set_exception(Unavailable(str(error)))

    async def _in_time(self, call: asyncio.Future[Any], requests: list[Request]) -> bool:
        call.add_done_callback(lambda _: self._wake())
        while not call.done() and await self._sleep([*requests, *self._queue], idle=False):
            pass
        return call.done() and call.exception() is None

    async def _sleep(self, requests: Sequence[Request], *, idle: bool) -> bool:
        """Until woken, or the first of the requests is due. False if one is due already."""
        self._alarm_at = min((request.due for request in requests), default=math.inf)
        if self._alarm_at <= self._loop.time():
            return False
        timer = self._loop.call_at(self._alarm_at, self._wake) if requests else None
        self._alarm.clear()
        self._idle = idle
        await self._alarm.wait()
        self._idle = False
        if timer:
            timer.cancel()
        return True

    def _wake(self) -> None:
        self._alarm.set()
