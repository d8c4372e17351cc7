"""File locks. The system frees them when their holder ends, however it ends."""

import fcntl
from pathlib import Path
from typing import IO


def hold(path: Path, *, shared: bool = False) -> IO[str]:
    """Waits for the lock, which lasts until the returned file is closed."""
    file = path.open("a")
    fcntl.flock(file, fcntl.LOCK_SH if shared else fcntl.LOCK_EX)
    return file


def try_hold(path: Path, *, shared: bool = False) -> IO[str] | None:
    file = path.open("a")
    try:
        fcntl.flock(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        return None
    return file


def is_held(path: Path) -> bool:
    """Whether somebody has it exclusively."""
    probe = try_hold(path, shared=True)
    if probe:
        probe.close()
    return probe is None
