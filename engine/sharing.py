"""One turn among the replicas: each takes every event, and scores its share."""

import asyncio
import itertools

from ..core.errors import Unavailable
from .answers import Answer, decode_answers
from .host import Asked
from .link import Link
from .supervisor import EngineSupervisor

_FEWEST_IN_SHARE = 16  # or the wait for the slowest would outweigh the gain
_SECOND_OPINION_S, _SECOND_OPINION_PER_EVENT_S = 0.02, 0.001
_LONGEST_BACKLOG = 64


class Sharing:
    def __init__(self, engine: EngineSupervisor) -> None:
        self._engine, self._turns = engine, itertools.count()
        self._awaited: set[Link] = set()

    def step(self, asked: Asked, after: int, through: int) -> asyncio.Future[bytes] | asyncio.Future[list[bytes]]:
        """Some replica must be ready."""
        links = [member.link for member in self._engine.ready]
        if len(links) == 1:
            self._awaited = {links[0]}
            return links[0].call("step", asked, after, through)
        first = next(self._turns) % len(links)
        links = sorted(links[first:] + links[:first], key=lambda link: link.backlog)
        sharers = max(min(asked.wanted // _FEWEST_IN_SHARE, len(links)), 1)
        self._awaited, calls = set(links[:sharers]), []
        for place, link in enumerate(links):
            share = asked.share(asked.wanted * place // sharers, asked.wanted * (place + 1) // sharers)
            if place < sharers:
                calls.append(self._answered(link, link.call("step", share, after, through), share))
            else:
                self._tell(link, "step", share, after, through)
        return asyncio.gather(*calls)

    def follow(self, through: int) -> None:
        for member in self._engine.ready:
            self._tell(member.link, "follow", through)

    def give_up(self, call: asyncio.Future[bytes] | asyncio.Future[list[bytes]]) -> None:
        call.cancel()
        for link in self._awaited:
            self._engine.bench(link)

    def _tell(self, link: Link, *call: object) -> None:
        link.tell(*call)  # pyright: ignore[reportArgumentType]
        if link.backlog > _LONGEST_BACKLOG:
            self._engine.bench(link)

    async def _answered(self, link: Link, call: asyncio.Future[bytes], share: Asked) -> bytes:
        """If its replica dies or is slow, the others are asked too: any event can be scored later."""
        calls, patience = {call: link}, _SECOND_OPINION_S + _SECOND_OPINION_PER_EVENT_S * share.wanted
        others = [member.link for member in self._engine.ready if member.link is not link]
        while calls:
            done, _ = await asyncio.wait(calls, timeout=patience if others else None, return_when="FIRST_COMPLETED")
            for finished in done:
                answerer = calls.pop(finished)
                if finished.exception() is None:
                    self._awaited -= {answerer, link}
                    return finished.result()
            if others:
                other = others.pop()
                calls[other.call("dry_run", share, 0)] = other
        raise Unavailable("No engine answered")


def answers_in(replies: bytes | list[bytes]) -> list[Answer]:
    if isinstance(replies, bytes):
        return decode_answers(replies)
    return [answer for reply in replies for answer in decode_answers(reply)]
