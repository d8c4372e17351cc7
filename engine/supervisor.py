"""Keeps warm replicas at the sequencer's disposal: on this machine, and on a cluster's other nodes."""

import asyncio
import itertools
import logging
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

import msgspec
import psutil
from ray.exceptions import RayError

from ..core.errors import RingfenceError, Unavailable
from ..core.home import Home
from ..core.settings import Section, settings
from .archive import Archive, RemoteArchive
from .cluster import live_nodes, on_cluster, own_node, start_actor, stop_actor
from .journal import Epoch, Journal
from .link import Link
from .model import load_model
from .policies import policy_at
from .replica import Doing, Replica, last_doing

_HUNG_SECONDS = 30
_RETRY_SECONDS = 2
_NEARLY_CAUGHT_UP = 1_000
_MOST_MEMORY_PERCENT = 90
_MOST_DEATHS = 6  # in one start, with no event to blame

log = logging.getLogger(__name__)


class EngineSettings(Section, frozen=True):
    replicas: Annotated[int, msgspec.Meta(ge=1, le=256)] | None = None  # by default, one for each node
    snapshot_every: str = "10m"


@dataclass(eq=False)
class Member:
    actors: list[Any]
    link: Link
    trace: Path | None
    benched: asyncio.Event = field(default_factory=asyncio.Event)


class EngineSupervisor:
    """`ready` lacks the replicas that are behind, slow or being replaced."""

    def __init__(self, home: Home, journal: Journal, on_ready: Callable[[], None], between_turns: asyncio.Lock) -> None:
        self._home, self._journal, self._on_ready, self._between_turns = home, journal, on_ready, between_turns
        self._replicas, self._own_node = settings(home, "engine", EngineSettings).replicas, own_node()
        self._keepers: dict[tuple[str, int], asyncio.Task[None]] = {}
        self._suspect, self._numbers = Doing(), itertools.count()
        self.ready: list[Member] = []
        self.crashes = journal.crashes()
        for stale in home.folder("run").glob("*.trace"):
            stale.unlink()

    def warnings(self) -> list[str]:
        away, found = len(self._keepers) - len(self.ready), []
        if self.ready and away > 0:
            found.append(f"{away} of {len(self._keepers)} engine replicas are starting or catching up")
        if self.crashes:
            seqs = ", ".join(map(str, sorted(self.crashes)[:10]))
            found.append(f"{len(self.crashes)} events crashed the engine and are set aside: seq {seqs}")
        if psutil.virtual_memory().percent > _MOST_MEMORY_PERCENT:
            found.append("Memory is nearly full. Add more, or shorten [retention] live in settings.toml")
        return found

    async def warm(self, epoch: Epoch, node: str | None = None) -> Member:
        """A new replica, which has nearly all of the journal."""
        await asyncio.to_thread(load_model, self._home, epoch.model_version)  # here, damage gives a clear error
        deaths = 0
        while True:
            member, known = await self._start(epoch, node or self._own_node), len(self.crashes)
            try:
                await member.link.call("warm", self._journal.head(), policy_at(self._journal)[0])
                await self._catch_up(member)
                return member
            except Unavailable as error:
                at_work, deaths = self._examine(member), deaths + 1 if len(self.crashes) == known else 0
                self._end(member)
                if not at_work or deaths == _MOST_DEATHS:
                    raise Unavailable(f"{error}, as it started. The usual cause is too little memory") from None
            except asyncio.CancelledError:
                self._end(member)
                raise

    def install(self, member: Member | None) -> None:
        """In the place of all others. None is for when they have seen events that were never journaled."""
        for keeper in self._keepers.values():
            keeper.cancel()
        self.ready = [member] if member else []
        self._keepers = {(self._own_node, 0): asyncio.create_task(self._keep(self._own_node, member))}
        self._on_ready()

    def bench(self, link: Link) -> None:
        """Takes a replica out of use until it has finished what was late, or has been replaced."""
        for member in self.ready:
            if member.link is link:
                self.ready = [other for other in self.ready if other is not member]
                member.benched.set()

    async def watch(self) -> None:
        """Places replicas as nodes come and go."""
        while True:
            nodes = await asyncio.to_thread(live_nodes) if on_cluster() else [self._own_node]
            places = [(nodes[at % len(nodes)], at // len(nodes)) for at in range(self._replicas or len(nodes))]
            for place in self._keepers.keys() - set(places):
                self._keepers.pop(place).cancel()
            for place in set(places) - self._keepers.keys():
                self._keepers[place] = asyncio.create_task(self._keep(place[0], None))
            await asyncio.sleep(_RETRY_SECONDS)

    async def _keep(self, node: str, member: Member | None) -> None:
        try:
            while True:
                try:
                    member = member or await self._enlist(await self.warm(self._journal.epoch(), node))
                    await member.benched.wait()
                    await asyncio.wait_for(member.link.call("follow", 0), _HUNG_SECONDS)
                    await self._catch_up(member)
                    await self._enlist(member)
                except (RingfenceError, TimeoutError) as error:
                    log.warning("%s. It is being replaced", str(error) or "The engine hangs")
                    if member:
                        async with self._between_turns:  # the events that it died of are then in the journal
                            self._examine(member)
                        self._end(member)
                    member = await asyncio.sleep(0 if member else _RETRY_SECONDS)
        finally:
            if member:
                self.retire(member)

    async def _enlist(self, member: Member) -> Member:
        if not member.link.lost:
            member.benched.clear()
            self.ready = [*self.ready, member]
            self._on_ready()
        else:
            member.benched.set()
        return member

    async def _start(self, epoch: Epoch, node: str) -> Member:
        token, trace, source, actors = os.urandom(32), None, self._home, []
        if node != self._own_node:
            actors.append(start_actor(Archive, self._home, epoch))
            source = RemoteArchive(actors[0])
        else:
            trace = self._home.folder("run") / f"{next(self._numbers)}.trace"
            try:
                trace.write_bytes(bytes(8 * len(Doing._fields)))
            except OSError:  # the disk is full
                trace = None
        actors.append(start_actor(Replica, source, epoch, trace, self._suspect, node=node))
        try:
            address = await actors[-1].listen.remote(token)
            _, link = await asyncio.get_running_loop().create_connection(lambda: Link(token, self.bench), *address)
        except (RayError, OSError) as error:
            raise Unavailable(f"The engine did not start: {error}") from None
        return Member(actors, link, trace)

    async def _catch_up(self, member: Member) -> None:
        while True:
            await member.link.call("follow", reached := self._journal.head())
            if self._journal.head() - reached < _NEARLY_CAUGHT_UP:
                return

    def _examine(self, member: Member) -> bool:
        """Whether it failed at work. An event that two replicas in a row fail on, by itself, is set aside."""
        if not (doing := last_doing(member.trace) if member.trace else Doing()).stage:
            return False
        if doing.first == doing.last and (entry := self._journal.at([doing.first]).get(doing.first)):
            doing = Doing(doing.stage, *[self._journal.subject_of(entry).seq] * 2)
            if doing == self._suspect:
                log.error("The event at seq %d crashes the engine, and is set aside", doing.first)
                self._journal.set_aside(doing.first, doing.stage)
                self.crashes = self._journal.crashes()
        self._suspect = doing
        return True

    def retire(self, member: Member) -> None:
        """It first answers what it was asked."""
        self.bench(member.link)
        timer = asyncio.get_running_loop().call_later(_HUNG_SECONDS, self._end, member)
        member.link.call("follow", 0).add_done_callback(lambda _: (timer.cancel(), self._end(member)))

    @staticmethod
    def _end(member: Member) -> None:
        for actor in member.actors:
            stop_actor(actor)
        if member.trace:
            member.trace.unlink(missing_ok=True)
