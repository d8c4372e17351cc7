"""Work beside the authorisation path, each kind in a Ray actor of its own."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import Any

from ..core.priority import Rank
from .cluster import start_actor

_RETRY_SECONDS = 1.0
_QUIET_RETRIES = 2  # two writers to Neo4j now and then deadlock, and the loser need only try again

log = logging.getLogger(__name__)


class Background:
    """Calls an actor's `work` for ever. `error` says why the last call failed, if it did."""

    def __init__(self, kind: type, rank: Rank, *arguments: Any) -> None:
        self._name = kind.__name__
        self.actor = start_actor(kind, *arguments, rank=rank, max_restarts=-1)
        self.error: str | None = None

    async def run(self, take: Callable[[Any], Awaitable[float]]) -> None:
        """`take` gets each result, and returns how many seconds to pause."""
        failures = 0
        while True:
            try:
                pause, self.error, failures = await take(await self.actor.work.remote()), None, 0
            except Exception as error:
                failures, cause = failures + 1, str(getattr(error, "cause", None) or error)
                pause = _RETRY_SECONDS if failures > _QUIET_RETRIES else 0
                if pause and cause != self.error:
                    log.warning("%s: %s", self._name, cause)
                    self.error = cause
            await asyncio.sleep(pause)
