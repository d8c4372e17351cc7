"""API keys. Only their hashes are stored."""

import hashlib
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

import msgspec

from ..core import clock, locks
from ..core.errors import InvalidInput, NotFound
from ..core.home import Home, require_format, write_private

FORMAT = 1
ROLES = ("switch", "investigator", "admin")
OWN_KEY = "cli"
_LONGEST_NAME = 64
_TRUSTED_SECONDS = 0.1  # how long a key is taken on trust before the file is looked at again


class Key(msgspec.Struct):
    name: str
    role: str
    created: str
    expires: str | None = None  # once it has been rotated

    @property
    def is_valid(self) -> bool:
        return self.expires is None or datetime.now(UTC) < datetime.fromisoformat(self.expires)


class _File(msgspec.Struct):
    format: int
    by_sha256: dict[str, Key]


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def _add(keys: dict[str, Key], name: str, role: str) -> str:
    keys[_digest(secret := f"rf_{secrets.token_hex(24)}")] = Key(name, role, clock.to_iso(clock.now()))
    return secret


def _named(keys: dict[str, Key], name: str) -> dict[str, Key]:
    if found := {digest: key for digest, key in keys.items() if key.name == name}:
        return found
    raise NotFound(f"There is no key named {name!r}")


class Keys:
    def __init__(self, home: Home) -> None:
        self._home, self._path = home, home.folder("secrets") / "keys.json"
        self._version: tuple[int, int] | None = None
        self._by_digest: dict[str, Key] = {}
        self._trusted_until = 0.0

    def find(self, secret: str) -> Key | None:
        digest, now = _digest(secret), time.monotonic()
        if now >= self._trusted_until or (key := self._by_digest.get(digest)) is None:
            key = self._current().get(digest)
            self._trusted_until = now + _TRUSTED_SECONDS
        return key if key and key.is_valid else None

    def all(self) -> list[Key]:
        """A name is there twice while its old key overlaps with its new one."""
        return [key for key in self._current().values() if key.is_valid]

    def create(self, name: str, role: str) -> str:
        if role not in ROLES:
            raise InvalidInput("role", f"must be one of {', '.join(ROLES)}")
        if not (0 < len(name) <= _LONGEST_NAME and name.isprintable() and name == name.strip()):
            raise InvalidInput("name", f"must be 1 to {_LONGEST_NAME} characters, with no space at either end")
        with self._editing() as keys:
            if name == OWN_KEY or any(key.name == name for key in keys.values()):
                raise InvalidInput("name", f"there is already a key named {name!r}")
            return _add(keys, name, role)

    def rotate(self, name: str, overlap_micros: int) -> str:
        """The old key works for as long as the overlap."""
        if name == OWN_KEY:
            raise InvalidInput("name", f"{name!r} is the home's own key. Revoke it, and a new one is made")
        ends = clock.to_datetime(clock.now() + overlap_micros)
        with self._editing() as keys:
            for digest, key in (old := _named(keys, name)).items():
                if key.expires is None or datetime.fromisoformat(key.expires) > ends:
                    keys[digest] = msgspec.structs.replace(key, expires=clock.to_iso(clock.to_micros(ends)))
            secret = _add(keys, name, old.popitem()[1].role)
        time.sleep(_TRUSTED_SECONDS)
        return secret

    def revoke(self, name: str) -> None:
        with self._editing() as keys:
            for digest in _named(keys, name):
                del keys[digest]
        if name == OWN_KEY:
            (self._home.folder("secrets") / "cli-key").unlink(missing_ok=True)
        time.sleep(_TRUSTED_SECONDS)  # so that every process refuses it by the time this returns

    def own(self) -> str:
        """The admin key of whoever can read the home, which is how commands reach its service."""

        def make() -> str:
            with self._editing() as keys:
                return _add(keys, OWN_KEY, "admin")

        with locks.hold(self._path.with_name("cli-key.lock")):
            return self._home.secret("cli-key", make)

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
            yield (keys := {digest: key for digest, key in self._current().items() if key.is_valid})
            write_private(self._path, msgspec.json.format(msgspec.json.encode(_File(FORMAT, keys))))
