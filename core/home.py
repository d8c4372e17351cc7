"""A home holds all of one deployment's state. Only its owner can read it."""

import os
import secrets
import socket
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from . import locks
from .cards import CardHasher
from .errors import RingfenceError

LOOPBACK = "127.0.0.1"
LOOPBACK_NAMES = ("localhost", LOOPBACK, "::1")


def cache_dir() -> Path:
    """Downloads and compiled kernels, shared by a user's homes."""
    return Path(os.environ.get("RINGFENCE_CACHE") or platformdirs.user_cache_dir("ringfence"))


def default_home() -> Path:
    return Path(platformdirs.user_data_dir("ringfence"))


def write_private(path: Path, content: bytes, *, replace: bool = True) -> None:
    """Writes a file of mode 0600, whole or not at all."""
    with tempfile.NamedTemporaryFile(dir=path.parent, prefix=".", delete=False) as draft:
        draft.write(content)
        draft.flush()
        os.fsync(draft.fileno())
    try:
        (os.replace if replace else os.link)(draft.name, path)
    finally:
        Path(draft.name).unlink(missing_ok=True)


def require_format(what: str, found: object, supported: int) -> None:
    if found != supported:
        raise RingfenceError(f"{what} has format version {found}, but this release of Ringfence reads {supported}")


@dataclass(frozen=True)
class Home:
    path: Path

    @property
    def journal(self) -> Path:
        return self.path / "journal.sqlite"

    @property
    def policy(self) -> Path:
        return self.path / "policy.toml"

    @property
    def settings(self) -> Path:
        return self.path / "settings.toml"

    @property
    def hash_key(self) -> Path:
        return self.folder("secrets") / "hash-key"

    @property
    def snapshots(self) -> Path:
        """Copies of the live state, which only save time: any of them may be deleted at any moment."""
        return self.folder("snapshots")

    @property
    def demo_mark(self) -> Path:
        return self.path / "DEMO"

    @property
    def is_demo(self) -> bool:
        return self.demo_mark.exists()

    @property
    def writer_lock(self) -> Path:
        """Held by the one process that may append to the journal."""
        return self.folder("run") / "writer.lock"

    @property
    def service_address(self) -> Path:
        """Written by the service once it is ready. It is stale unless the writer lock is held."""
        return self.folder("run") / "service.address"

    @property
    def is_served(self) -> bool:
        return self.journal.exists() and self.service_address.exists() and locks.is_held(self.writer_lock)

    def folder(self, name: str) -> Path:
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder = self.path / name
        folder.mkdir(mode=0o700, exist_ok=True)
        return folder

    def secret(self, name: str, make: Callable[[], str] = lambda: secrets.token_hex(24)) -> str:
        """Made on first use."""
        path = self.folder("secrets") / name
        if not path.exists():
            with suppress(FileExistsError):  # another process was first
                write_private(path, make().encode(), replace=False)
        return path.read_text().strip()

    def port(self, name: str, preferred: int = 0) -> int:
        """The loopback port that this home used last, so that saved connections keep working, or else a free one."""
        record = self.folder("run") / f"{name}.port"
        for candidate in (int(record.read_text()) if record.exists() else preferred, 0):
            with suppress(OSError), socket.create_server((LOOPBACK, candidate)) as probe:
                write_private(record, str(port := probe.getsockname()[1]).encode())
                return port
        raise RingfenceError("No loopback port is free")

    def cards(self) -> CardHasher:
        key = self.hash_key
        if self.journal.exists() and not key.exists():
            raise RingfenceError(f"{key} is missing. Restore it: under a new key, no card would match its history")
        return CardHasher(self.secret(key.name).encode())
