"""Where a home's Neo4j is: the one that `NEO4J_URI` names, or its own, started on demand."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from ..core import locks
from ..core.errors import RingfenceError
from ..core.home import Home
from ..core.progress import say
from . import neo4j_install
from .neo4j_keeper import ADMIN_TOOL, USER, Files, admin_environment, end_with_parent, java_command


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
        self.is_local = not _configured()
        if self.is_local:
            self._open()

    def _open(self) -> None:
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

    def build_draft(self, options: Sequence[str]) -> str | None:
        """Runs the bulk importer on files in the draft folder. Returns why it failed, if it did."""
        draft, java = self._files.draft, java_command(neo4j_install.java(), neo4j_install.jars().resolve())
        (draft / "import.args").write_text("\n".join(["database import full neo4j --bad-tolerance=0", *options]))
        done = subprocess.run(
            [*java, "-Xmx1g", ADMIN_TOOL, "@import.args"],
            cwd=draft,
            env=admin_environment(self._files, draft),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            preexec_fn=end_with_parent,
        )
        return (
            f"it ended with status {done.returncode}. {done.stderr.decode(errors='replace')[:300]}"
            if done.returncode
            else None
        )

    def adopt_draft(self) -> bool:
        """Starts again on the draft's database, and drops the present one. Not while others use the server."""
        self.close()
        try:
            with locks.hold(self._files.root / "start.lock"):
                if alone := not locks.is_held(self._files.keeper_lock):
                    (self._files.draft / "data").rename(self._files.successor)
            return alone
        finally:
            self._open()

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
