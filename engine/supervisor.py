"""Keeps one warm engine actor at the sequencer's disposal."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import Any

from ray.exceptions import RayError

from ..core.errors import RingfenceError, Unavailable
from ..core.home import Home
from .cluster import start_actor, stop_actor
from .host import EngineHost
from .journal import Epoch, Journal
from .model import load_model

_HUNG_SECONDS = 30
_HEARTBEAT_SECONDS = 0.5
_RETRY_SECONDS = 2
_NEARLY_CAUGHT_UP = 1_000

log = logging.getLogger(__name__)


class EngineSupervisor:
    """`actor` is None while the engine is behind, slow or being replaced."""

    def __init__(self, home: Home, journal: Journal, on_ready: Callable[[], None]) -> None:
        self._home, self._journal, self._on_ready = home, journal, on_ready
        self._recovery: asyncio.Task[None] | None = None
        self.actor: Any = None

    async def warm(self, epoch: Epoch) -> Any:
        """A new engine, which has nearly all of the journal."""
        load_model(self._home, epoch.model_version)  # here, a damaged model gives a clear error
        actor = start_actor(EngineHost, self._home, epoch)
        try:
            await actor.warm.remote(self._journal.head())
            await self._catch_up(actor)
        except RayError as error:
            raise Unavailable(f"The engine did not start: {error}") from None
        return actor

    def install(self, actor: Any) -> None:
        """The one before it ends by itself, once it has answered what it was asked."""
        if self._recovery and self._recovery is not asyncio.current_task():
            self._recovery.cancel()
        self.actor, self._recovery = actor, None
        self._on_ready()

    def wait_out(self, call: Awaitable[Any]) -> None:
        """Takes the engine out of use until it has finished a call that was late or failed."""
        actor, self.actor = self.actor, None
        if actor is not None:
            self._recovery = asyncio.create_task(self._recover(actor, call))

    def discard(self) -> None:
        """For an engine that has seen events which were never journaled."""
        if self._recovery:
            self._recovery.cancel()
        self.actor, self._recovery = None, asyncio.create_task(self._replace())

    async def watch(self) -> None:
        """Notices a death between payments."""
        while True:
            await asyncio.sleep(_HEARTBEAT_SECONDS)
            if (actor := self.actor) is not None:
                try:
                    await actor.follow.remote(0)
                except RayError:
                    if actor is self.actor:
                        log.warning("The engine died, and is being replaced")
                        self.discard()

    async def _recover(self, actor: Any, call: Awaitable[Any]) -> None:
        try:
            await asyncio.wait_for(call, _HUNG_SECONDS)
            await self._catch_up(actor)
        except (RayError, TimeoutError) as error:
            log.warning("The engine failed, and is being replaced: %s", error)
            stop_actor(actor)
            await self._replace()
        else:
            self.install(actor)

    async def _replace(self) -> None:
        while True:
            try:
                return self.install(await self.warm(self._journal.epoch()))
            except RingfenceError as error:
                log.error("%s", error)
                await asyncio.sleep(_RETRY_SECONDS)

    async def _catch_up(self, actor: Any) -> None:
        while True:
            await actor.follow.remote(reached := self._journal.head())
            if self._journal.head() - reached < _NEARLY_CAUGHT_UP:
                return
