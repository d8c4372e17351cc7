"""Turns a data folder, or single files, into events in time order."""

import itertools
import sqlite3
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from ..core import biometrics, money
from ..core.errors import InvalidInput, RingfenceError
from ..core.events import Event, Payment, Session, StaffSession, decode_event, encode_event
from ..core.intake import DERIVED_ID_PREFIX, Intake, as_text
from .access_log import into_sessions
from .tables import SUFFIXES, Row, Rows, format_of, read_rows

_CONTEXT = "id time source channel device ip country latitude longitude attributes"


@dataclass(frozen=True)
class Table:
    required: tuple[str, ...]  # "a|b" asks for either
    optional: str

    @property
    def columns(self) -> frozenset[str]:
        return frozenset([*"|".join(self.required).split("|"), *self.optional.split()])

    def missing_from(self, row: Row) -> list[str]:
        return [need.replace("|", " or ") for need in self.required if row.keys().isdisjoint(need.split("|"))]


TABLES = {
    "transactions": Table(
        ("time", "payer", "amount", "payee|merchant"),
        f"{_CONTEXT} payer_bank payee_bank currency type status customer card category message",
    ),
    "staff": Table(
        ("time", "employee"),
        "id source department role minutes megabytes amount currency accounts systems bank session account system",
    ),
    "labels": Table(("reported_at", "subject", "id", "fraud"), "fraud_type author source bank"),
    "links": Table(("time", "account", "kind", "value"), "bank"),
    "outcomes": Table(("time", "id", "status"), "amount source"),
    "sessions": Table(("time", "account"), f"{_CONTEXT} bank {' '.join(biometrics.FIELDS)}"),
    "accounts": Table(("account",), "customer bank internal opened_at"),
}
_ALL_COLUMNS = frozenset().union(*(table.columns for table in TABLES.values()))
# A status that settles nothing yet is no outcome.
_STATUSES = dict.fromkeys(["completed", "success", "successful", "approved", "accepted", "booked", "posted"], "settled")
_STATUSES |= dict.fromkeys(["rejected", "failed", "denied", "cancelled", "canceled"], "declined")
_STATUSES |= dict.fromkeys(["pending", "authorised", "authorized", ""], "")


@dataclass(frozen=True)
class Origin:
    file: str
    line: int


@dataclass
class Rejections:
    """Rows that were not taken. Each is passed to `report`, with its cause."""

    report: Callable[[str], None]
    count: int = 0

    def add(self, origin: Origin, cause: object) -> None:
        self.count += 1
        self.report(f"{origin.file}, line {origin.line}: {cause}")


def _table_by_name(path: Path) -> str | None:
    return next((table for table in TABLES if path.name.lower().startswith(table)), None)


def data_files(paths: Iterable[Path]) -> list[Path]:
    files: list[Path] = []
    for path in paths:
        if not path.exists():
            raise RingfenceError(f"{path} does not exist")
        inside = [file for file in sorted(path.iterdir()) if _table_by_name(file)] if path.is_dir() else [path]
        if path.is_dir() and not any(map(format_of, inside)):
            raise RingfenceError(f"{path} holds no table named {', '.join(TABLES)} ({', '.join(SUFFIXES)})")
        files += inside
    return files


def _table_of(path: Path, row: Row) -> str:
    """By the file's name or else its columns. Anything else with an amount is taken for payments."""
    fitting = (name for name, table in TABLES.items() if not table.missing_from(row))
    fitting = (name for name in fitting if "amount" not in row or name in ("transactions", "staff"))
    name = _table_by_name(path) or next(fitting, "transactions")
    if missing := TABLES[name].missing_from(row):
        raise RingfenceError(f"{path} has no column {', '.join(missing)}. Its columns are: {', '.join(row)}")
    return name


@dataclass
class EventReader:
    intake: Intake
    rejections: Rejections
    _banks_named: bool = field(default=False, init=False)

    def in_file_order(self, paths: Iterable[Path]) -> Iterator[tuple[Origin, Event]]:
        # Payments go first: they show whether banks are part of accounts' identities.
        for path in sorted(data_files(paths), key=lambda path: _table_by_name(path) not in (None, "transactions")):
            yield from self._read(path)

    def in_time_order(self, paths: Iterable[Path]) -> Iterator[tuple[Origin, Event]]:
        """Sorts on disk, so that a file may be larger than memory."""
        with closing(sqlite3.connect("", check_same_thread=False)) as spool:
            spool.execute("CREATE TABLE events (time, rank, file, line, body)")
            files: dict[str, int] = {}
            rows = (
                (event.time, event.rank, files.setdefault(origin.file, len(files)), origin.line, encode_event(event))
                for origin, event in self.in_file_order(paths)
            )
            spool.executemany("INSERT INTO events VALUES (?, ?, ?, ?, ?)", rows)
            names = list(files)
            for file, line, body in spool.execute("SELECT file, line, body FROM events ORDER BY time, rank, rowid"):
                yield Origin(names[file], line), decode_event(body)

    def _read(self, path: Path) -> Iterator[tuple[Origin, Event]]:
        rows = read_rows(path, _ALL_COLUMNS)
        top = list(itertools.islice(rows, 100))
        present = {name: None for _, row in top if isinstance(row, dict) for name in row}
        table = _table_of(path, present | ({"time": None} if self.intake.live else {})) if present else "transactions"
        self._banks_named |= table == "transactions" and ("payer_bank" in present or "payee_bank" in present)
        lines = self._lines(table, str(path), itertools.chain(top, rows))
        if (
            table == "staff"
            and present.keys().isdisjoint(("accounts", "systems"))
            and not present.keys().isdisjoint(("account", "system"))
        ):
            lines = into_sessions((line, event) for line, event in lines if isinstance(event, StaffSession))
        return ((Origin(str(path), line), event) for line, event in lines)

    def _lines(self, table: str, file: str, rows: Rows) -> Iterator[tuple[int, Event]]:
        columns, twins = TABLES[table].columns, Counter[str]()
        for line, row in rows:
            try:
                if isinstance(row, InvalidInput):
                    raise row
                if not columns.issuperset(row) or "attributes" in row:
                    _fold_attributes(row, columns)
                if isinstance(amount := row.get("amount"), str):
                    row["amount"] = money.as_written(amount.strip(), (as_text(row.get("currency")) or "").upper())
                events = self._events(table, row, twins)
            except InvalidInput as error:
                self.rejections.add(Origin(file, line), self.intake.cards.scrub(str(error)))
                continue
            for event in events:
                yield line, event

    def _events(self, table: str, row: Row, twins: Counter[str]) -> list[Event]:
        if table in ("transactions", "sessions"):
            event: Payment | Session = self.intake.payment(row) if table == "transactions" else self.intake.session(row)
            if event.id.startswith(DERIVED_ID_PREFIX) and event.id != row.get("id"):
                # Rows alike in every field are still so many payments.
                twins[event.id] += 1
                event.id += f"-{twins[event.id]}" if twins[event.id] > 1 else ""
            status = (as_text(row.get("status")) or "").lower() if table == "transactions" else ""
            if status := _STATUSES.get(status, status):
                outcome = {"id": event.id, "source": event.source, "time": row.get("time"), "status": status}
                return [event, self.intake.outcome(outcome)]
            return [event]
        if not self._banks_named and table != "accounts":
            row.pop("bank", None)
        if table == "staff":
            single = {"id": row.get("session"), "accounts": [row.get("account")], "systems": [row.get("system")]}
            return [self.intake.staff_session(single | row)]
        if table == "links":
            return [link] if (link := self.intake.link(row)) else []
        if table == "accounts":
            return [self.intake.profile(row | {"account_bank": row.get("bank") if self._banks_named else None})]
        return [self.intake.label(row) if table == "labels" else self.intake.outcome(row)]


def _fold_attributes(row: Row, columns: frozenset[str]) -> None:
    nested = row.get("attributes")
    extra = {name: value for name, value in row.items() if name not in columns}
    row["attributes"] = (nested if isinstance(nested, dict) else {"attributes": nested}) | extra
