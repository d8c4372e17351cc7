"""A process that runs a home's Neo4j for as long as any command uses it, and restarts it if it dies."""

import ctypes
import os
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from ..core import locks
from ..core.home import LOOPBACK, Home, write_private
from ..core.priority import BEHIND, take_rank

USER = "neo4j"
ADMIN_TOOL = "org.neo4j.cli.AdminTool"
_STOP_SECONDS = 60
_OPENING_SECONDS, _LEAST_FREE_BYTES = 20, 2**25
_POLL_SECONDS = 0.1
_PR_SET_PDEATHSIG = 1
_SETTINGS = {
    "dbms.usage_report.enabled": "false",
    "dbms.fleet_manager.enabled": "false",
    "server.fleet_discovery.enabled": "false",  # or it would announce itself to the local network
    "client.allow_telemetry": "false",
    "server.bolt.telemetry.enabled": "false",
    "server.default_listen_address": LOOPBACK,
    "server.default_advertised_address": LOOPBACK,
    "server.http.enabled": "false",
    "dbms.security.auth_enabled": "true",
    "dbms.security.allow_csv_import_from_file_urls": "false",
    "internal.dbms.cypher_ip_blocklist": "0.0.0.0/0,::/0",  # no LOAD CSV from any URL
    "internal.dbms.bolt.netty_server_shutdown_quiet_period_duration": "0s",  # or each stop takes 10 s
    "db.query.default_language": "CYPHER_25",
    "db.transaction.timeout": "120s",
    # Logs are pruned only at a checkpoint. By the clock, the first may come after half an hour, and gigabytes.
    "db.checkpoint": "VOLUME",
    "db.tx_log.rotation.size": "64M",
    "db.tx_log.rotation.retention_policy": "64M size",
    "db.relationship_grouping_threshold": "12",  # so that finding an account's card walks none of its payments
    "db.tx_log.preallocate": "false",
}
_JAVA_OPTIONS = (
    *(f"--add-opens=java.base/{package}=ALL-UNNAMED" for package in ("java.nio", "java.io", "sun.nio.ch")),
    "--enable-native-access=ALL-UNNAMED",
    "--sun-misc-unsafe-memory-access=allow",
    "-XX:+UseCompactObjectHeaders",
    *("-XX:+UnlockDiagnosticVMOptions", "-XX:-AOTAdapterCaching"),  # cached machine code fits one kind of processor
    "-XX:+ExitOnOutOfMemoryError",
    "-XX:+UseParallelGC",
    *(["-XX:+UseTransparentHugePages"] if sys.platform == "linux" else []),
)


@dataclass(frozen=True)
class Files:
    home: Home

    @property
    def root(self) -> Path:
        return self.home.folder("neo4j")

    @property
    def users_lock(self) -> Path:
        return self.root / "users.lock"

    @property
    def keeper_lock(self) -> Path:
        return self.root / "keeper.lock"

    @property
    def address(self) -> Path:
        """Exists once the server has started."""
        return self.root / "address"

    @property
    def restart_wish(self) -> Path:
        """Made by a user that finds the server running, but its database stopped."""
        return self.root / "restart"

    @property
    def draft(self) -> Path:
        """Where the bulk importer works."""
        return self.root / "draft"

    @property
    def successor(self) -> Path:
        """A whole database, which takes the place of the present one before the next start."""
        return self.root / "data" / "successor"

    @property
    def log(self) -> Path:
        return self.root / "console.log"

    @property
    def password(self) -> str:
        return self.home.secret("neo4j-password")


def end_with_parent() -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)


def class_cache(jars: str | Path) -> Path:
    return Path(jars, "classes.aot")


def java_command(java: str | Path, jars: str | Path) -> list[str]:
    cached = [f"-XX:AOTCache={class_cache(jars)}"] if class_cache(jars).exists() else []
    return [str(java), *_JAVA_OPTIONS, *cached, "-cp", f"{jars}/*"]


def admin_environment(files: Files, folder: Path) -> dict[str, str]:
    """For `ADMIN_TOOL` to work on the data in this folder, under the server's settings."""
    return os.environ | {"NEO4J_HOME": str(folder.resolve()), "NEO4J_CONF": str(files.root.resolve() / "conf")}


class _Keeper:
    def __init__(self, files: Files, java: str, jars: str) -> None:
        self._files, self._java = files, java_command(java, jars)
        self._bolt = f"{LOOPBACK}:{files.home.port('bolt')}"

    def run(self) -> None:
        self._configure()
        self._take_successor()
        server, log_start, started_at = *self._start(), time.time()
        while not (no_users := locks.try_hold(self._files.users_lock)):
            if server.poll() is not None:
                if not self._files.address.exists():
                    sys.exit(1)  # it never ran: the user is shown its log
                time.sleep(1)
                server, log_start, started_at = *self._start(), time.time()
            elif not self._files.address.exists() and b"Started." in self._files.log.read_bytes()[log_start:]:
                write_private(self._files.address, f"bolt://{self._bolt}".encode())
            elif self._should_restart(started_at):
                server.kill()
            time.sleep(_POLL_SECONDS)
        with no_users:  # held, so that a newcomer waits for the stop to finish
            self._files.address.unlink(missing_ok=True)
            server.terminate()
            try:
                server.wait(_STOP_SECONDS)
            except subprocess.TimeoutExpired:
                server.kill()
            os._exit(0)  # frees both locks at once

    def _take_successor(self) -> None:
        """If this is cut short, the next start goes on with it."""
        for new in list(self._files.successor.glob("*/neo4j")):
            if (old := self._files.root / "data" / new.parent.name / new.name).exists():
                shutil.rmtree(old)
            old.parent.mkdir(exist_ok=True)
            new.rename(old)
        for spent in (self._files.successor, self._files.draft):
            shutil.rmtree(spent, ignore_errors=True)

    def _should_restart(self, started_at: float) -> bool:
        """Not while it may still be opening its database, nor onto a disk that is still full."""
        wish = self._files.restart_wish
        wished = wish.exists() and wish.stat().st_mtime > started_at + _OPENING_SECONDS
        return wished and shutil.disk_usage(self._files.root).free > _LEAST_FREE_BYTES

    def _configure(self) -> None:
        root = self._files.root
        settings = _SETTINGS | {
            "server.bolt.listen_address": self._bolt,
            "server.bolt.advertised_address": self._bolt,
            "server.memory.pagecache.size": os.environ.get("RINGFENCE_NEO4J_PAGE_CACHE", "1g"),
        }
        (root / "conf").mkdir(exist_ok=True)
        (root / "conf" / "neo4j.conf").write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
        if not (root / "data" / "dbms" / "auth.ini").exists():
            # An argument file keeps the password out of the process list.
            write_private(
                arguments := root / "password.args", f"dbms set-initial-password {self._files.password}".encode()
            )
            environment = admin_environment(self._files, root)
            subprocess.run([*self._java, ADMIN_TOOL, f"@{arguments}"], env=environment, check=True)
            arguments.unlink()

    def _start(self) -> tuple[subprocess.Popen[bytes], int]:
        root, heap = self._files.root, os.environ.get("RINGFENCE_NEO4J_HEAP", "2g")
        entry = ["org.neo4j.server.Neo4jCommunity", f"--home-dir={root}", f"--config-dir={root / 'conf'}"]
        log_start = self._files.log.stat().st_size
        command = [*self._java, f"-Xmx{heap}", *entry, "--console-mode"]
        return subprocess.Popen(command, preexec_fn=end_with_parent), log_start


if __name__ == "__main__":
    take_rank(BEHIND)
    _Keeper(Files(Home(Path(sys.argv[1]))), *sys.argv[2:]).run()
