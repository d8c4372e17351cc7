"""The service's way in for threat intelligence. Documents are read in an actor of low priority, away from scoring."""

import itertools
from collections.abc import Iterable
from typing import Any

from ray.exceptions import RayError

from ..core.errors import RingfenceError, Unavailable
from ..core.events import Intel, decode_event, encode_event
from ..core.home import Home
from ..core.priority import BEHIND
from ..engine.cluster import start_actor
from ..engine.sequencer import EVENTS_PER_TURN, Sequencer
from ..intel.document import Document, Receipt
from ..intel.text.annotation import Reading

_AT_ONCE = 4  # documents, so that one indicator never waits for a long report
_FACTS_PER_FETCH = 8 * EVENTS_PER_TURN


class IntelReader:
    def __init__(self, home: Home) -> None:
        from ..intel.hub import Hub

        self._home, self._hub, self._unfetched, self._tickets = (
            home,
            Hub(home),
            dict[int, list[Intel]](),
            itertools.count(),
        )

    def warm(self) -> None:
        """It downloads nothing: a bank that sends no prose never needs the encoder."""
        from ..intel.formats import stix  # noqa: F401
        from ..intel.text.adapter import adapter_for
        from ..intel.text.exported import folder_of

        if folder_of(adapter_for(self._home)).exists():
            self._hub.reader().read("Ready at example.com.")

    def read(self, document: Document) -> tuple[int, Receipt, list[bytes]] | RingfenceError:
        try:
            facts, receipt = self._hub.facts(document)
        except RingfenceError as error:
            return error
        self._unfetched[ticket := next(self._tickets)] = facts[::-1]
        return ticket, receipt, self.fetch(ticket)

    def mark_up(self, text: str) -> Reading | RingfenceError:
        try:
            return self._hub.mark_up(text)
        except RingfenceError as error:
            return error

    def fetch(self, ticket: int) -> list[bytes]:
        facts = self._unfetched[ticket]
        part = [encode_event(facts.pop()) for _ in range(min(len(facts), _FACTS_PER_FETCH))]
        if len(part) < _FACTS_PER_FETCH:
            del self._unfetched[ticket]
        return part


class IntelDesk:
    def __init__(self, home: Home, sequencer: Sequencer) -> None:
        self._sequencer = sequencer
        self._actor = start_actor(IntelReader, home, rank=BEHIND, max_restarts=-1, max_concurrency=_AT_ONCE)

    def warm(self) -> None:
        self._actor.warm.remote()

    async def add(self, document: Document) -> Receipt:
        try:
            if isinstance(read := await self._actor.read.remote(document), RingfenceError):
                raise read
            ticket, receipt, part = read
            await self._store(part, receipt)
            while len(part) == _FACTS_PER_FETCH:
                await self._store(part := await self._actor.fetch.remote(ticket), receipt)
        except RayError as error:
            raise Unavailable(f"The reader failed. Sending the document again is safe: {error}") from None
        return receipt

    async def mark_up(self, text: str) -> Reading:
        try:
            if isinstance(reading := await self._actor.mark_up.remote(text), RingfenceError):
                raise reading
        except RayError as error:
            raise Unavailable(f"The reader failed: {error}") from None
        return reading

    async def _store(self, encoded: Iterable[bytes], receipt: Receipt) -> None:
        """A turn at a time, so that payments come between."""
        facts: list[Any] = list(map(decode_event, encoded))
        for start in range(0, len(facts), EVENTS_PER_TURN):
            part = facts[start : start + EVENTS_PER_TURN]
            receipt.count(part, await self._sequencer.submit(part))
