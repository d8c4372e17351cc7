"""API keys. Only their hashes are stored."""

import hashlib
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager

import msgspec

from ..core import clock, locks
from ..core.errors import InvalidInput, NotFound
from ..core.home import Home, require_format, write_private

FORMAT = 1
ROLES = ("switch", "investigator", "admin")
OWN_KEY = "cli"
_TRUSTED_SECONDS = 0.1  # how long a key is taken on trust before the file is looked at again


class Key(msgspec.Struct):
    name: str
    role: str
    created: str


class _File(msgspec.Struct):
    format: int
    by_sha256: dict[str, Key]


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


class Keys:
    def __init__(self, home: Home) -> None:
        self._home, self._path = home, home.folder("secrets") / "keys.json"
        self._version: tuple[int, int] | None = None
        self._by_digest: dict[str, Key] = {}
        self._trusted_until = 0.0

    def find(self, secret: str) -> Key | None:
        digest = _digest(secret)
        if (now := time.monotonic()) < self._trusted_until and (key := self._by_digest.get(digest)):
            return key
        key = self._current().get(digest)
        self._trusted_until = now + _TRUSTED_SECONDS
        return key

    def all(self) -> list[Key]:
        return list(self._current().values())

    def create(self, name: str, role: str) -> str:
        if role not in ROLES:
            raise InvalidInput("role", f"must be one of {', '.join(ROLES)}")
        with self._editing() as keys:
            if any(key.name == name for key in keys.values()):
                raise InvalidInput("name", f"there is already a key named {name!r}")
            keys[_digest(secret := f"rf_{secrets.token_hex(24)}")] = Key(name, role, clock.to_iso(clock.now()))
        return secret

    def revoke(self, name: str) -> None:
        with self._editing() as keys:
            digest = next((digest for digest, key in keys.items() if key.name == name), None)
            if digest is None:
                raise NotFound(f"There is no key named {name!r}")
            del keys[digest]
        if name == OWN_KEY:
            (self._home.folder("secrets") / "cli-key").unlink(missing_ok=True)
        time.sleep(_TRUSTED_SECONDS)  # so that every process refuses it by the time this returns

    def own(self) -> str:
        """The admin key of whoever can read the home, which is how commands reach its service."""
        with locks.hold(self._path.with_name("cli-key.lock")):
            return self._home.secret("cli-key", lambda: self.create(OWN_KEY, "admin"))

    def _current(self) -> dict[str, Key]:
        """Read again whenever the file has changed, so that a running service sees new and revoked keys."""
        try:
            stat = self._path.stat()
        except FileNotFoundError:
            self._version, self._by_digest = None, {}
            return {}
        if (version := (stat.st_ino, stat.st_mtime_ns)) != self._version:
            stored = msgspec.json.decode(self._path.read_bytes(), type=_File)
            require_format(str(self._path), stored.format, FORMAT)
            self._version, self._by_digest = version, stored.by_sha256
        return self._by_digest

    @contextmanager
    def _editing(self) -> Iterator[dict[str, Key]]:
        with locks.hold(self._path.with_suffix(".lock")):
            yield (keys := dict(self._current()))
            write_private(self._path, msgspec.json.format(msgspec.json.encode(_File(FORMAT, keys))))
