"""A home as one zip file: its files, a copy of its journal, and a dump of its graph."""

import lzma
import os
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec

from .. import __version__
from ..core import clock
from ..core.errors import RingfenceError
from ..core.home import Home, require_format
from ..engine.journal_editor import JournalEditor
from ..graph import dump
from ..graph.neo4j_server import neo4j_for
from ..graph.store import Store
from .custody import alone, filled_graph

FORMAT = 1
REPLACED = "replaced"  # the folder for what a restore has put aside

_MANIFEST, _HOME, _GRAPH = "backup.json", "home/", "graph/"
_LEFT_OUT = ("neo4j", "demo", REPLACED)
KEPT_OF_RUN = (".cursor", ".port")
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    KeyError,
    NotImplementedError,
    RuntimeError,
    ValueError,
    OSError,
)


class Manifest(msgspec.Struct):
    format: int
    release: str
    time: str
    journal_events: int
    graph_definitions: dict[str, str]
    members: list[str]


class Backup:
    """One that was read to its end, and found whole."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        fields = msgspec.json.decode(archive.read(_MANIFEST), type=dict)
        require_format(str(archive.filename), fields.get("format"), FORMAT)
        self.manifest = msgspec.convert(fields, Manifest)
        if sorted(archive.namelist()) != sorted([*self.manifest.members, _MANIFEST]):
            raise zipfile.BadZipFile("its parts are not those that it lists")
        if damaged := archive.testzip():
            raise zipfile.BadZipFile(f"{damaged} does not match its checksum")

    def read(self, name: str) -> bytes | None:
        """A file of its home."""
        return self._archive.read(_HOME + name) if _HOME + name in self.manifest.members else None

    def unpack(self, folder: Path) -> Home:
        self._archive.extractall(folder, [name for name in self.manifest.members if name.startswith(_HOME)])
        for path in folder.rglob("*"):
            path.chmod(0o700 if path.is_dir() else 0o600)
        return Home(folder / _HOME)

    def load_graph(self, store: Store) -> None:
        load_graph(self._archive, store, self.manifest.graph_definitions)


@contextmanager
def opened(path: Path) -> Iterator[Backup]:
    with path.open("rb") as file:
        try:
            backup = Backup(zipfile.ZipFile(file))
        except _DAMAGE as error:
            raise RingfenceError(f"{path} is damaged, or is no backup of Ringfence: {error}") from None
        yield backup


@contextmanager
def scratch(home: Home) -> Iterator[Path]:
    """Inside the home, for its permissions and its file system. For one who is `alone` there."""
    shutil.rmtree(home.path / ".scratch", ignore_errors=True)  # of a run that was killed
    try:
        yield home.folder(".scratch")
    finally:
        shutil.rmtree(home.path / ".scratch")


def add_graph(archive: zipfile.ZipFile, pages: Iterable[dump.Page]) -> None:
    for name, page in pages:
        archive.writestr(_GRAPH + name, page)


def load_graph(archive: zipfile.ZipFile, store: Store, definitions: dict[str, str]) -> None:
    names = sorted(name for name in archive.namelist() if name.startswith(_GRAPH))
    dump.load(store, ((name.removeprefix(_GRAPH), archive.read(name)) for name in names), definitions)


def back_up(
    home: Home, path: Path, *, compression: int = zipfile.ZIP_DEFLATED, snapshots: bool = False
) -> dict[str, Any]:
    """The file appears whole or not at all. Scoring goes on, and Neo4j catches up afterwards."""
    if path.is_dir():
        path /= f"ringfence-{clock.to_datetime(clock.now()):%Y%m%dT%H%M%SZ}.zip"
    if path.exists():
        raise RingfenceError(f"{path} exists already. Name a new file, or a folder")
    if path.resolve().is_relative_to(home.path.resolve()):
        raise RingfenceError(f"{path} is inside the home. Keep a backup elsewhere")
    if not path.parent.is_dir():
        raise RingfenceError(f"There is no folder {path.parent}")
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".") as folder:
        (draft := Path(folder, path.name)).touch(mode=0o600)
        with zipfile.ZipFile(draft, "w", compression, strict_timestamps=False) as archive:
            manifest = _fill(archive, home, _LEFT_OUT + ("snapshots",) * (not snapshots))
            archive.writestr(_MANIFEST, msgspec.json.encode(manifest))
        with draft.open("rb") as file:
            os.fsync(file.fileno())
        draft.rename(path)
    return {"file": str(path), "bytes": path.stat().st_size, "journal_events": manifest.journal_events}


def _fill(archive: zipfile.ZipFile, home: Home, left_out: tuple[str, ...]) -> Manifest:
    with (
        neo4j_for(home) as neo4j,
        alone(home),
        scratch(home) as folder,
        JournalEditor(home) as journal,
        filled_graph(journal, neo4j.address()) as store,
    ):
        # The order keeps each part from being ahead of the journal, and the journal from naming a missing model.
        definitions = dump.own_definitions(store)
        with dump.held_still(store) as pages:
            add_graph(archive, pages)
            _add_files(archive, home, left_out)
            head = journal.head()
            journal.copy_to(copy := folder / home.journal.name)
        archive.write(copy, _HOME + copy.name)
        _add_files(archive, home, left_out)
    return Manifest(FORMAT, __version__, clock.to_iso(clock.now()), head, definitions, archive.namelist())


def _add_files(archive: zipfile.ZipFile, home: Home, left_out: tuple[str, ...]) -> None:
    """Those that it lacks."""
    added = set(archive.namelist())
    for parent, folders, files in os.walk(home.path, followlinks=True):
        place = Path(parent).relative_to(home.path)
        folders[:] = [name for name in folders if name[0] != "." and str(place / name) not in left_out]
        for name in files:
            file, member = Path(parent, name), f"{_HOME}{place / name}"
            passing = name.startswith((".", home.journal.name)) or (
                place.parts[:1] == ("run",) and file.suffix not in KEPT_OF_RUN
            )
            if not passing and member not in added and file.is_file():
                with suppress(FileNotFoundError):  # a report that was withdrawn
                    archive.write(file, member)
