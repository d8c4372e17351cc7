"""Copies of an engine's arrays, so that a start need not step through the whole journal.

A snapshot only saves time. One that is torn, or of another model, order of history or release, is passed over.
"""

import dataclasses
import logging
import os
import struct
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, BinaryIO

import msgspec
import numpy as np
import xxhash

from .. import __version__
from ..core.home import Home
from ..core.jit import SOURCE_DIGEST
from ..core.tables import Array, roomy
from .journal import Epoch, Journal
from .panel import Panel

FORMAT = 1
_KEPT = 2
_SYNCED_BYTES = 2**23  # so that the journal's own syncs never queue behind a gigabyte
_END = struct.Struct("<QQ")  # the length and checksum of the contents, which follow the arrays
_PACKAGE = __name__.partition(".")[0]

log = logging.getLogger(__name__)


class _Stored(msgspec.Struct, array_like=True):
    number: int  # itself, or an array's length
    offset: int = 0
    checksum: int | None = None


class _Contents(msgspec.Struct):
    format: int
    last_key: str | None  # a journal that was restored and went on differently has another event there
    layouts: dict[str, str]
    values: dict[str, _Stored]


def _visit(value: Any, name: str, change: Callable[[str, Any], Any], seen: set[int]) -> Any:
    """Puts `change`'s result in the place of every array and whole number that the value holds."""
    if isinstance(value, np.ndarray | np.integer) or type(value) is int:
        return change(name, value)
    if isinstance(value, dict):
        return {key: _visit(part, f"{name}.{key}", change, seen) for key, part in value.items()}
    if isinstance(value, list | tuple):
        parts = [_visit(part, f"{name}.{at}", change, seen) for at, part in enumerate(value)]
        return getattr(value, "_make", type(value))(parts)
    fixed = dataclasses.is_dataclass(value) or isinstance(value, Panel | msgspec.Struct)
    if type(value).__module__.startswith(_PACKAGE) and not fixed and id(value) not in seen:
        seen.add(id(value))
        vars(value).update(_visit(vars(value), name, change, seen))
    return value


def state_of(holder: object, name: str = "") -> dict[str, Any]:
    found: dict[str, Any] = {}
    _visit(holder, name, found.setdefault, set())
    return found


def _layout(state: Mapping[str, Any]) -> str:
    arrays = {name: (value.dtype, value.shape[1:]) for name, value in state.items() if isinstance(value, np.ndarray)}
    return xxhash.xxh3_64_hexdigest(f"{list(state)}{arrays}".encode())


def _bytes(array: Array) -> Array:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)


class Snapshots:
    """Those of one epoch. `holders` are objects by name, and a reader may ask for fewer than were saved."""

    def __init__(self, home: Home, journal: Journal, epoch: Epoch) -> None:
        manifest = home.folder("models") / epoch.model_version / "model.json"
        model = manifest.read_bytes() if manifest.exists() else b""
        self._folder, self._journal = home.snapshots, journal
        self._name = xxhash.xxh3_64_hexdigest(
            f"{journal.id}{tuple(epoch)}{__version__}{SOURCE_DIGEST}".encode() + model
        )

    def stored(self) -> dict[int, Path]:
        """By the last event that each has taken, the latest first."""
        found = {int(path.suffix[1:]): path for path in self._folder.glob(f"{self._name}.*")}
        return dict(sorted(found.items(), reverse=True))

    def save(self, position: int, holders: Mapping[str, object]) -> None:
        states = {name: state_of(holder, name) for name, holder in holders.items()}
        contents = _Contents(FORMAT, self._key_at(position), {name: _layout(own) for name, own in states.items()}, {})
        draft = self._folder / "draft"
        try:
            with open(draft, "wb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
                for name, value in (pair for state in states.values() for pair in state.items()):
                    contents.values[name] = self._write(file, value)
                file.write(index := msgspec.msgpack.encode(contents))
                file.write(_END.pack(len(index), xxhash.xxh3_64_intdigest(index)))
            draft.rename(self._folder / f"{self._name}.{position}")
        finally:
            draft.unlink(missing_ok=True)
        self.tidy()

    def tidy(self) -> None:
        """Deletes all but this epoch's latest."""
        for path in set(self._folder.iterdir()).difference(list(self.stored().values())[:_KEPT]):
            path.unlink(missing_ok=True)

    def restore(self, through: int, holders: Mapping[str, object]) -> int:
        """Fills new holders from the latest snapshot that goes no further. Returns how far it goes, or zero."""
        for position, path in self.stored().items():
            if position <= through:
                try:
                    with path.open("rb") as file:
                        values = self._read(file, position, holders)
                except (OSError, ValueError, msgspec.DecodeError) as error:
                    log.warning("The snapshot %s is passed over: %s", path.name, error)
                    path.unlink(missing_ok=True)
                    continue
                for name, holder in holders.items():
                    _visit(holder, name, lambda name, _, values=values: values[name], set())
                return position
        return 0

    def _key_at(self, position: int) -> str | None:
        entry = self._journal.at([position]).get(position)
        return entry and xxhash.xxh3_64_hexdigest(entry.event.key().encode())

    @staticmethod
    def _write(file: BinaryIO, value: Any) -> _Stored:
        if not isinstance(value, np.ndarray):
            return _Stored(int(value))
        stored = _Stored(len(value), file.tell(), xxhash.xxh3_64_intdigest(content := _bytes(value)))
        for start in range(0, len(content), _SYNCED_BYTES):
            if file.write(content[start : start + _SYNCED_BYTES]) == _SYNCED_BYTES:
                os.fsync(file.fileno())
        return stored

    def _read(self, file: BinaryIO, position: int, holders: Mapping[str, object]) -> dict[str, Any]:
        end = file.seek(-_END.size, os.SEEK_END)
        length, checksum = _END.unpack(file.read())
        file.seek(end - (length := min(length, end, _SYNCED_BYTES)))
        if xxhash.xxh3_64_intdigest(index := file.read(length)) != checksum:
            raise ValueError("it is torn")
        contents = msgspec.msgpack.decode(index, type=_Contents)
        if (contents.format, contents.last_key) != (FORMAT, self._key_at(position)):
            raise ValueError("it is not of this journal")
        values = {}
        for holder_name, holder in holders.items():
            if contents.layouts.get(holder_name) != _layout(blanks := state_of(holder, holder_name)):
                raise ValueError("its tables are not this release's")
            for name, blank in blanks.items():
                values[name] = (stored := contents.values[name]).number
                if stored.checksum is not None:
                    values[name] = roomy(stored.number, blank)
                    file.seek(stored.offset)
                    file.readinto(content := _bytes(values[name]))  # pyright: ignore[reportAttributeAccessIssue]
                    if xxhash.xxh3_64_intdigest(content) != stored.checksum:
                        raise ValueError("it is torn")
        return values
