"""Which events each import added, so that it can be taken back."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from ..core import clock, locks
from ..core.errors import RingfenceError
from ..core.home import Home, write_private
from .journal_editor import JournalEditor


class Import(msgspec.Struct):
    files: list[str]
    time: int
    after: int  # the journal's head when it began
    runs: list[tuple[int, int]] | None = None  # of seqs, both ends included. Live events lie between them


class Imports:
    """Oldest first."""

    def __init__(self, home: Home) -> None:
        self._path = home.path / "imports.json"
        try:
            self.all = msgspec.json.decode(self._path.read_bytes(), type=list[Import]) if self._path.exists() else []
        except msgspec.DecodeError as error:
            raise RingfenceError(f"{self._path} is damaged: {error}. Delete it: only import --undo needs it") from None

    def save(self) -> None:
        write_private(self._path, msgspec.json.encode(self.all))

    def close_last(self, journal: JournalEditor) -> None:
        """It may have been cut short. One that added nothing is forgotten."""
        if self.all and (last := self.all[-1]).runs is None:
            last.runs = journal.imported_runs(last.after)
            self.all = [own for own in self.all if own.runs]
            self.save()


@contextmanager
def imports_of(home: Home, journal: JournalEditor) -> Iterator[Imports]:
    """One import or undo runs at a time, so that no two mix their events."""
    with locks.hold(home.folder("run") / "import.lock"):
        (imports := Imports(home)).close_last(journal)
        yield imports


@contextmanager
def recorded_import(home: Home, files: Iterable[Path]) -> Iterator[None]:
    """Notes the history that is journaled within the block as these files'."""
    with JournalEditor(home) as journal, imports_of(home, journal) as imports:
        imports.all.append(Import([str(file.resolve()) for file in files], clock.now(), journal.head()))
        imports.save()
        try:
            yield
        finally:
            imports.close_last(journal)
