"""Puts events in time order. Long inputs are sorted in runs on disk, so that a file may be larger than memory."""

import heapq
import itertools
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from typing import IO, NamedTuple

import msgspec

from ..core.events import Event

_RUN = 200_000
_BLOCK = 1_000


class Origin(msgspec.Struct, array_like=True, frozen=True, gc=False):
    file: str
    line: int


Placed = tuple[Origin, Event]
_decode = msgspec.msgpack.Decoder(list[Placed]).decode


class _Block(NamedTuple):
    start: int
    size: int


def _order(placed: Placed) -> int:
    return placed[1].time * 8 + placed[1].rank


def _spill(spool: IO[bytes], run: list[Placed]) -> list[_Block]:
    blocks = (msgspec.msgpack.encode(run[at : at + _BLOCK]) for at in range(0, len(run), _BLOCK))
    return [_Block(spool.tell(), spool.write(block)) for block in blocks]


def _read_back(spool: IO[bytes], blocks: list[_Block]) -> Iterator[Placed]:
    for block in blocks:
        spool.seek(block.start)
        yield from _decode(spool.read(block.size))


def in_time_order(events: Iterable[Placed], run_length: int = _RUN) -> Iterator[Placed]:
    """Ties go by rank, and then stay as they came. Nothing comes out until everything has gone in."""
    events = iter(events)
    with ExitStack() as stack:
        spool, runs = None, list[Iterable[Placed]]()
        while len(run := sorted(itertools.islice(events, run_length), key=_order)) == run_length:
            spool = spool or stack.enter_context(tempfile.TemporaryFile())
            runs.append(_read_back(spool, _spill(spool, run)))
            run.clear()
        yield from heapq.merge(*runs, run, key=_order) if runs else run
