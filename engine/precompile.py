"""Compiles the engine's kernels into the user's cache, so that the first start need not."""

import tempfile
from pathlib import Path

from ..core.home import Home
from .journal import Journal
from .replica import Doing, Replica

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, Journal(home := Home(Path(folder))) as journal:
        Replica(home, journal.epoch(), None, Doing()).warm(0, 0)
