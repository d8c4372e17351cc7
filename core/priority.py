"""Who gets the processor first. Payments wait for a few threads, and for nothing else."""

import ctypes
import os
import platform
import struct

_SCHED_SETATTR = {"x86_64": 314, "aarch64": 274}
_RESET_ON_FORK = 1
_SHORT_SLICE_NS = 200_000


def come_first() -> None:
    """From Linux 6.12, a thread that asks for short turns runs as soon as it wakes. It gets no larger share."""
    if platform.system() == "Linux" and (call := _SCHED_SETATTR.get(platform.machine())):
        wish = struct.pack("IIQiIQQQ", 48, os.SCHED_OTHER, _RESET_ON_FORK, os.nice(0), 0, _SHORT_SLICE_NS, 0, 0)
        ctypes.CDLL(None).syscall(call, 0, wish, 0)
