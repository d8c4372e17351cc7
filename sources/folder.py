"""Turns a data folder, or single files, into events in time order."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from ..core import clock
from ..core.cards import masked
from ..core.errors import InvalidInput, RingfenceError
from ..core.events import Payment
from ..core.intake import Intake
from .columns import TABLES, for_table, shape_for, table_named
from .mapping import Mapping
from .ordering import Origin, Placed, in_time_order
from .sheet import SheetReader
from .tables import SUFFIXES, format_of, sheets_in, squashed

__all__ = ["EventReader", "Origin", "Rejections", "data_files"]


@dataclass
class Rejections:
    """Rows that were not taken. Each is passed to `report`, with its cause."""

    report: Callable[[str], None]
    count: int = 0

    def add(self, origin: Origin, cause: object) -> None:
        self.count += 1
        self.report(masked(f"{origin.file}, line {origin.line}: {cause}"))


def data_files(paths: Iterable[Path], tell: Callable[[str], None] = lambda _: None) -> list[Path]:
    """Of a folder, the files that are named for a table. If none is, all that can be read."""
    files: list[Path] = []
    for path in paths:
        if not path.exists():
            raise RingfenceError(f"{path} does not exist")
        inside = [file for file in sorted(path.iterdir()) if file.name[0] not in ".~"] if path.is_dir() else []
        readable = [file for file in inside if format_of(file) and "truth" not in file.name]  # a backtest's answers
        inside = [file for file in inside if table_named(file.name)] or readable
        if others := [file.name for file in readable if file not in inside]:
            tell(f"Not read, as no table has their names: {', '.join(others)}")
        if path.is_dir() and not inside:
            raise RingfenceError(f"{path} holds no table named {', '.join(TABLES)} ({', '.join(SUFFIXES)})")
        files += inside or [path]
    return files


@dataclass
class EventReader:
    """`tell` hears how the files were understood. `label_delay` dates the labels that are a column of the payments."""

    intake: Intake
    rejections: Rejections
    mapping: Mapping = field(default_factory=Mapping)
    label_delay: int = 7 * clock.DAY
    tell: Callable[[str], None] = lambda _: None

    def in_time_order(self, paths: Iterable[Path]) -> Iterator[Placed]:
        return in_time_order(self.in_file_order(paths))

    def in_file_order(self, paths: Iterable[Path]) -> Iterator[Placed]:
        shape = shape_for(self.mapping)
        sheets = (sheet for path in data_files(paths, self.tell) for sheet in sheets_in(path, shape))
        readers = [SheetReader(sheet, self.intake, self.mapping, self.label_delay) for sheet in sheets]
        self._require_mapping_used(readers)
        banks_named, uncompared = any(reader.names_banks for reader in readers), Counter[str | None]()
        for reader in sorted(readers, key=lambda reader: reader.layout.table != "rates"):
            place, rejected = reader.sheet.place, self.rejections.count

            def reject(line: int, error: InvalidInput, place: str = place) -> None:
                self.rejections.add(Origin(place, line), error)

            renamed = [f"{name} as {field}" for field, name in reader.layout.columns.items() if name != field]
            if renamed or reader.layout.table not in ("transactions", table_named(reader.sheet.title)):
                self.tell(masked(", ".join([f"{place}: read as {reader.layout.table}", *renamed])))
            for line, event in reader.events(reject, banks_named=banks_named):
                if type(event) is Payment and event.currency and (event.unrated or not self.intake.rates.base):
                    uncompared[event.currency] += 1
                yield Origin(place, line), event
            if reader.eventless:
                self.tell(f"{place}: {reader.eventless:,} rows hold only a placeholder or a status that is still open")
            elif not reader.layout.names and rejected == self.rejections.count:
                self.tell(f"{place} has no rows")
        self._tell_of_rates(uncompared)

    def _require_mapping_used(self, readers: list[SheetReader]) -> None:
        """A mistyped column would otherwise pass unseen."""
        layouts = [reader.layout for reader in readers]
        names = dict.fromkeys(name for layout in layouts for name in layout.names)
        listed = masked(f"The columns are: {', '.join(names)}")
        for target, column in self.mapping.columns.items() if names else ():
            used = (
                layout.columns.get(field) for layout in layouts for field in for_table(layout.table, {target: column})
            )
            if squashed(column) not in map(squashed, used):
                raise InvalidInput("--map", f"no table with the field {target} has a column {column!r}. {listed}")
        for column in self.mapping.ignore if names else ():
            if squashed(column) not in map(squashed, names):
                raise InvalidInput("--ignore", f"no file has a column {column!r}. {listed}")

    def _tell_of_rates(self, uncompared: Counter[str | None]) -> None:
        counts = ", ".join(f"{count:,} in {currency}" for currency, count in uncompared.most_common())
        if self.intake.rates.base and uncompared:
            self.tell(f"Payments with no rate to {self.intake.rates.base}, whose amounts are not compared: {counts}")
        elif len(uncompared) > 1:
            self.tell(f"With no table of rates, only the commonest currency's amounts are compared: {counts}")
