"""Who gets the processor: payments first, then people who wait, then the graph, and then all that can wait."""

import ctypes
import os
import platform
import struct
from typing import NamedTuple

import psutil

_SCHED_SETATTR = {"x86_64": 314, "aarch64": 274}
_USUAL, _BATCH, _IDLE = 0, 3, 5  # Linux's scheduling policies


class Rank(NamedTuple):
    policy: int
    niceness: int
    turn_ns: int = 0


# From Linux 6.12, a thread that asks for short turns runs as soon as it wakes. It gets no larger share.
FIRST = Rank(_USUAL, 0, 200_000)
ATTENDED = Rank(_USUAL, 3)
BEHIND = Rank(_BATCH, 10)
SPARE = Rank(_IDLE, 19)


def take_rank(rank: Rank) -> None:
    """For every thread of this process, and for those that they start. It never lowers the niceness."""
    niceness = max(rank.niceness, os.nice(0))
    if platform.system() == "Linux" and (call := _SCHED_SETATTR.get(platform.machine())):
        wish = struct.pack("IIQiIQQQ", 48, rank.policy, 0, niceness, 0, rank.turn_ns, 0, 0)
        for thread in psutil.Process().threads():
            ctypes.CDLL(None).syscall(call, thread.id, wish, 0)
    else:
        os.nice(niceness - os.nice(0))
