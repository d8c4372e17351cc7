"""An engine that answers the sequencer, as a Ray actor."""

import gc
import logging
import os
import socket
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..core.home import Home
from ..core.priority import FIRST, take_rank
from ..core.rows import RESCORE, ROW, heads, in_stretches
from ..core.tables import Array
from ..graph.omitting import warm_omitting
from ..intel.matching import THING
from .answers import decode_answers, encode_answers
from .archive import RemoteArchive
from .host import Asked, EngineHost
from .journal import SCORING, TAKING, Epoch
from .link import answer_calls

log = logging.getLogger(__name__)


class Doing(NamedTuple):
    """What a replica is at work on, by seq. It keeps this in a file, which tells what it died of."""

    stage: int = 0
    first: int = 0
    last: int = 0


def last_doing(trace: Path) -> Doing:
    return Doing(*np.fromfile(trace, np.int64).tolist()) if trace.exists() else Doing()


class Replica(EngineHost):
    """It goes one event at a time wherever its predecessor died, which is the `suspect`."""

    def __init__(self, source: Home | RemoteArchive, epoch: Epoch, trace: Path | None, suspect: Doing) -> None:
        super().__init__(source, epoch)
        self._suspect, width = suspect, len(Doing._fields)
        self._doing = np.asarray(np.memmap(trace, np.int64, "r+", shape=width)) if trace else np.zeros(width, np.int64)

    def listen(self, token: bytes) -> tuple[str, int]:
        from ray.util import get_node_ip_address

        listener = socket.create_server((get_node_ip_address(), 0))
        threading.Thread(target=answer_calls, args=[listener, token, self], daemon=True).start()
        return listener.getsockname()[:2]

    def warm(self, through: int, policy: int) -> None:
        """Loads history, then runs every kernel once so that no payment waits for the compiler."""
        self.catch_up(through)
        nobody = np.zeros(len(self.engine.panels), ROW)
        nobody["kind"] = list(self.engine.panels)
        self.engine.apply(nobody[:0])
        for scores in self.engine.judge(nobody).values():
            self.answerer(policy).answers(scores, np.ones(1, bool))
        self.engine.threats.match_now(np.zeros(0, THING), 0)
        warm_omitting()
        gc.freeze()
        take_rank(FIRST)

    def follow(self, through: int) -> None:
        self.catch_up(through)

    def step(self, asked: Asked, after: int, through: int) -> bytes:
        """The events are about to be journaled, between `after` and `through`."""
        self.catch_up(after)
        self._traced(TAKING, after + 1, through, self.engine.apply, rows := np.frombuffer(asked.rows, ROW))
        self.position = through
        if self._suspect.stage != SCORING or not (rows["kind"] == RESCORE).any():
            return self._traced(SCORING, after + 1, through, self._answer, asked)
        seqs = rows["seq"][heads(rows)][np.frombuffer(asked.wants, np.uint8) > 0].tolist()
        parts = (self._traced(SCORING, seq, seq, self._answer, asked.share(at, at + 1)) for at, seq in enumerate(seqs))
        return encode_answers([decode_answers(part)[0] for part in parts])

    def _apply(self, rows: Array) -> None:
        stage, first, last = self._suspect
        for stretch in in_stretches(rows) if len(rows) else ():
            suspected = stage == TAKING and ((stretch["seq"] >= first) & (stretch["seq"] <= last)).any()
            for part in np.split(stretch, heads(stretch)[1:]) if suspected else [stretch]:
                self._traced(TAKING, part["seq"].min(), part["seq"].max(), self.engine.apply, part)

    def _traced(self, stage: int, first: int, last: int, work: Callable[[Any], Any], on: Any) -> Any:
        self._doing[:] = stage, first, last
        try:
            result = work(on)
        except Exception:
            log.exception("The engine failed on an event from %d to %d", first, last)
            os._exit(1)  # its state may be half changed
        self._doing[0] = 0
        return result
