"""Work beside the authorisation path, each kind in a Ray actor of its own."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import Any

from .cluster import start_actor

_RETRY_SECONDS = 1.0

log = logging.getLogger(__name__)


class Background:
    """Calls an actor's `work` for ever. `error` says why the last call failed, if it did."""

    def __init__(self, kind: type, *arguments: Any) -> None:
        self._name = kind.__name__
        self.actor = start_actor(kind, *arguments, max_restarts=-1)
        self.error: str | None = None

    async def run(self, take: Callable[[Any], Awaitable[float]]) -> None:
        """`take` gets each result, and returns how many seconds to pause."""
        while True:
            try:
                pause, self.error = await take(await self.actor.work.remote()), None
            except Exception as error:
                pause, cause = _RETRY_SECONDS, str(getattr(error, "cause", None) or error)
                if cause != self.error:
                    log.warning("%s: %s", self._name, cause)
                self.error = cause
            await asyncio.sleep(pause)
