"""Where a home's Neo4j is: the one that `NEO4J_URI` names, or its own, started on demand."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from ..core import locks
from ..core.errors import RingfenceError
from ..core.home import Home
from ..core.progress import say
from . import neo4j_install
from .neo4j_keeper import USER, Files


@dataclass(frozen=True)
class Neo4jAddress:
    uri: str
    username: str
    password: str = field(repr=False)
    database: str = "neo4j"


def _configured() -> Neo4jAddress | None:
    if not (uri := os.environ.get("NEO4J_URI")):
        return None
    username, database = (os.environ.get(name) or "neo4j" for name in ("NEO4J_USERNAME", "NEO4J_DATABASE"))
    return Neo4jAddress(uri, username, os.environ.get("NEO4J_PASSWORD", ""), database)


def running_neo4j(home: Home) -> Neo4jAddress | None:
    """Starts nothing."""
    files = Files(home)
    if (address := _configured()) or not (locks.is_held(files.keeper_lock) and files.address.exists()):
        return address
    return Neo4jAddress(files.address.read_text(), USER, files.password)


class Neo4jLease:
    """Keeps the server up. It starts in the background, and the last lease to end stops it."""

    def __init__(self, home: Home) -> None:
        self._home, self._files, self._keeper, self._use = home, Files(home), None, None
        if _configured():
            return
        self._use = locks.hold(self._files.users_lock, shared=True)
        with locks.hold(self._files.root / "start.lock"):
            if not locks.is_held(self._files.keeper_lock):
                java, jars = neo4j_install.java(), neo4j_install.jars()
                say("Starting Neo4j")
                self._keeper = self._start_keeper(str(java), str(jars))

    def address(self) -> Neo4jAddress:
        """Waits for the start."""
        while not (address := running_neo4j(self._home)):
            if not locks.is_held(self._files.keeper_lock):
                log = self._files.log
                raise RingfenceError(
                    f"Neo4j did not start. The end of {log}:\n{log.read_text(errors='replace')[-1500:]}"
                )
            time.sleep(0.05)
        return address

    def close(self) -> None:
        if self._use is None:
            return
        self._use.close()
        while locks.is_held(self._files.keeper_lock) and self._is_unused():
            time.sleep(0.05)
        if self._keeper and not locks.is_held(self._files.keeper_lock):
            self._keeper.wait()

    def _is_unused(self) -> bool:
        if probe := locks.try_hold(self._files.users_lock):
            probe.close()
        return probe is not None or locks.is_held(self._files.users_lock)

    def _start_keeper(self, java: str, jars: str) -> subprocess.Popen[bytes]:
        self._files.address.unlink(missing_ok=True)
        self._files.log.write_bytes(b"")
        with locks.hold(self._files.keeper_lock) as lock, self._files.log.open("ab") as log:
            return subprocess.Popen(
                [sys.executable, "-P", "-m", f"{__package__}.neo4j_keeper", str(self._home.path), java, jars],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[lock.fileno()],
                process_group=0,  # Ctrl-C on one command must not stop it under another
            )


@contextmanager
def neo4j_for(home: Home) -> Iterator[Neo4jLease]:
    lease = Neo4jLease(home)
    try:
        yield lease
    finally:
        lease.close()
