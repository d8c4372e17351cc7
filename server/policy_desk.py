"""Takes policies in: from a command, or from the home's file whenever that changes."""

import asyncio
import logging

from ..core.errors import RingfenceError
from ..core.home import Home
from ..engine.policies import checked_policy, read_policy
from ..engine.sequencer import Sequencer

_POLL_SECONDS = 0.25

log = logging.getLogger(__name__)


class PolicyDesk:
    def __init__(self, home: Home, sequencer: Sequencer) -> None:
        self._home, self._sequencer, self._cards = home, sequencer, home.cards()
        self._taken: tuple[int, ...] | None = None
        self.problem: str | None = None

    async def adopt(self, text: str, author: str, note: str | None = None) -> None:
        await asyncio.to_thread(checked_policy, text)
        await self._sequencer.adopt(text, author, note)

    async def watch(self) -> None:
        seen = self._taken
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            seen, before = self._stamp(), seen
            if seen == before != self._taken:  # it has stood still, so it is not half written
                await self.take_file()

    async def take_file(self) -> None:
        """A file that is wrong or gone leaves the policy as it is."""
        self._taken, self.problem, path = self._stamp(), None, self._home.policy
        try:
            if self._taken:
                await self.adopt(read_policy(path), f"an edit of {path.name}, owned by user {self._taken[-1]}")
        except (RingfenceError, OSError) as error:
            self.problem = self._cards.scrub(f"{path.name} is not in force. {error}")
            log.warning("%s", self.problem)

    def _stamp(self) -> tuple[int, ...] | None:
        try:
            stat = self._home.policy.stat()
        except OSError:
            return None
        return stat.st_ino, stat.st_mtime_ns, stat.st_size, stat.st_uid
