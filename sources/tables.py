"""Reads a file, in any supported format, as tables of numbered rows with named fields."""

import bz2
import csv
import gzip
import io
import itertools
import json
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from compression import zstd
from contextlib import contextmanager
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache, partial
from pathlib import Path
from typing import IO, Any

from ..core.cards import masked
from ..core.errors import InvalidInput, RingfenceError
from ..core.fields import Micros, as_text
from . import iso20022

Row = dict[str, Any]
# A row that could not be read keeps its number, so that it is reported with the rest.
Rows = Iterator[tuple[int, Row | InvalidInput]]
_Lines = Iterable[tuple[int, Sequence[Any] | InvalidInput]]
_Opener = Callable[[], IO[bytes]]

_DELIMITED = (".csv", ".tsv", ".psv", ".txt", ".asc", ".dat")
_SPREADSHEETS = (".xlsx", ".xls", ".ods")
SUFFIXES = (".parquet", *_DELIMITED, ".jsonl", ".ndjson", ".json", *_SPREADSHEETS, ".xml")
_HEADER_SEARCH_ROWS = 30
_DEEPEST_JSON = 8
_KEPT_WHOLE = ("attributes", "biometrics", "mouse", "touch")


class WallClock(Micros):
    """A time that names no zone, counted as if it were UTC."""


@dataclass(frozen=True)
class Shape:
    """How to find the header and the rows."""

    known: frozenset[str]  # squashed names of columns, which mark the header row
    header: Sequence[str] = ()  # of a file that has none
    skip: re.Pattern[str] | None = None  # lines that are no rows


@dataclass(frozen=True)
class Sheet:
    """One table of a file. Its rows can be read again."""

    place: str  # for messages
    title: str  # which may say what it holds
    source: Callable[[], Rows]

    def rows(self) -> Rows:
        with _reading(self.place):
            yield from self.source()


@contextmanager
def _reading(place: object) -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError:
        raise RingfenceError(f"Cannot read {place}: it is not UTF-8 text. Save it as UTF-8") from None
    except RecursionError:
        raise RingfenceError(f"Cannot read {place}: it is nested too deeply") from None
    except (OSError, EOFError, ValueError, RuntimeError, csv.Error, *_DAMAGED) as error:
        raise RingfenceError(masked(f"Cannot read {place}: {error}")) from None


_UNPACKERS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": zstd.open,
}
_DAMAGED = (zlib.error, lzma.LZMAError, zstd.ZstdError, zipfile.BadZipFile)


def format_of(path: Path) -> str | None:
    suffix = (path.with_suffix("") if path.suffix.lower() in _UNPACKERS else path).suffix.lower()
    return suffix if suffix in (*SUFFIXES, ".zip") else None


@lru_cache(maxsize=4096)
def column_name(cell: object) -> str:
    return "_".join((as_text(cell) or "").lower().replace("-", " ").split())


def squashed(name: object) -> str:
    """`Payer Bank`, `payerBank` and `payer_bank` are one name."""
    return re.sub(r"[\W_]", "", str(name).lower())


def _named(header: Iterable[object]) -> list[str]:
    names = [column_name(cell) for cell in header]
    if len(set(names)) < len(names) and (repeated := {name for name in names if name and names.count(name) > 1}):
        raise ValueError(f"it has two columns named {min(repeated)}")
    return names


def _is_blank(cells: Sequence[Any]) -> bool:
    return not any(map(as_text, cells))


def _header_fit(cells: Sequence[Any] | InvalidInput, shape: Shape) -> tuple[int, int]:
    if isinstance(cells, InvalidInput):
        return 0, 0
    return len(shape.known.intersection(map(squashed, cells))), sum(map(bool, map(as_text, cells)))


def _grid(lines: _Lines, shape: Shape) -> Rows:
    """The header is the row that names the most known columns, or else the widest: a title may stand above it."""
    lines, given = iter(lines), shape.header
    if not given:
        written = (line for line in lines if isinstance(line[1], InvalidInput) or not _is_blank(line[1]))
        top = list(itertools.islice(written, _HEADER_SEARCH_ROWS))
        fits = [_header_fit(cells, shape) for _, cells in top]
        if not any(filled for _, filled in fits):
            yield from ((number, cells) for number, cells in top if isinstance(cells, InvalidInput))
            return
        start = max(range(len(top)), key=lambda at: (True, fits[at][0]) if fits[at][0] > 1 else (False, fits[at][1]))
        given, lines = top[start][1], itertools.chain(top[start + 1 :], lines)
        assert not isinstance(given, InvalidInput)
        if fits[start][0] < 2 and any(re.fullmatch(r"[\d.,-]+", str(cell)) for cell in given):
            raise ValueError("no row is a header. Name the columns in a --mapping file, under header")
    header = _named(given)
    width = max(at + 1 for at, name in enumerate(header) if name)
    header = header[:width]
    for number, cells in lines:
        if isinstance(cells, InvalidInput):
            yield number, cells
        elif not cells or cells == given or (not as_text(cells[0]) and _is_blank(cells)):
            continue  # exports that were joined repeat their header
        elif len(cells) == width:
            yield number, dict(zip(header, cells))  # noqa: B905 - a keyword slows it
        elif _is_blank(cells[width:]):
            yield number, dict(itertools.zip_longest(header, cells[:width]))
        else:
            yield number, InvalidInput("row", f"has {len(cells)} fields, but the header has {width}")


def _text(opener: _Opener) -> IO[str]:
    return io.TextIOWrapper(opener(), encoding="utf-8-sig", newline="")


def _records(lines: Iterable[str], delimiter: str) -> _Lines:
    """By the line on which each one starts."""
    last = ""

    def noted() -> Iterator[str]:
        nonlocal last
        for last in lines:  # noqa: UP028
            yield last

    reader, done, width = csv.reader(noted(), delimiter=delimiter, skipinitialspace=True, strict=True), 0, 0
    while True:
        try:
            for cells in reader:
                if len(cells) < width and last[-1:] not in "\r\n" and not _is_blank(cells):
                    yield done + 1, InvalidInput("row", f"is cut off after {len(cells)} of {width} fields")
                else:
                    yield done + 1, cells
                done, width = reader.line_num, len(cells) or width
            return
        except csv.Error as error:
            lost = f" The lines up to {reader.line_num} are not read" if reader.line_num > done + 1 else ""
            yield done + 1, InvalidInput("row", f"has a stray or unclosed quote, or is cut off ({error}).{lost}")
            done = reader.line_num


def _delimited(opener: _Opener, shape: Shape) -> Rows:
    with _text(opener) as file:
        lines = file if (skip := shape.skip) is None else ("\n" if skip.match(line) else line for line in file)
        top = list(itertools.islice(lines, _HEADER_SEARCH_ROWS))

        def fit(delimiter: str) -> tuple[int, int]:
            return max((_header_fit(cells, shape) for _, cells in _records(top, delimiter)), default=(0, 0))

        yield from _grid(_records(itertools.chain(top, lines), max(",;\t|", key=fit)), shape)


_parse_json = json.JSONDecoder(parse_float=lambda text: Decimal(text) if len(text) < 17 else float(text)).decode


def _flattened(record: Row, depth: int = 0) -> Row:
    """A nested field is the column `outer.inner`."""
    if depth > _DEEPEST_JSON:
        raise ValueError(f"it is nested more than {_DEEPEST_JSON} deep")
    row = dict(zip(_named(record), record.values(), strict=True))
    for name in [name for name, value in row.items() if type(value) is dict and name not in _KEPT_WHOLE]:
        row |= {f"{name}.{inner}": value for inner, value in _flattened(row.pop(name), depth + 1).items()}
    return row


def _json_rows(number: int, read: Callable[[], Any]) -> Rows:
    try:
        if not isinstance(record := read(), dict):
            raise ValueError("it has no braces around it")
        rows = iso20022.rows_in(record) if iso20022.is_message(record) else [_flattened(record)]
    except (ValueError, RecursionError) as error:
        rows = [InvalidInput("row", f"is not a JSON object that can be read ({error})")]
    return ((number, row) for row in rows)


def _json_lines(opener: _Opener) -> Rows:
    with _text(opener) as file:
        for number, line in enumerate(file, 1):
            if line.strip():
                yield from _json_rows(number, partial(_parse_json, line))


def _json(opener: _Opener) -> Rows:
    """One object, or a list of them, which are numbered in place of lines."""
    with _text(opener) as file:
        try:
            document = _parse_json(file.read())
        except json.JSONDecodeError as error:
            if error.msg != "Extra data":
                raise
            return _json_lines(opener)
    records = enumerate(document if isinstance(document, list) else [document], 1)
    return (row for number, record in records for row in _json_rows(number, lambda record=record: record))


def _seekable(opener: _Opener) -> IO[bytes]:
    if isinstance(file := opener(), io.BufferedReader):
        return file
    with file:
        return io.BytesIO(file.read())


def _workbook(place: str, title: str, opener: _Opener, shape: Shape) -> list[Sheet]:
    """Every sheet that has a header, so that one of notes is left out. If none has, the first."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with _seekable(opener) as file:
            book = CalamineWorkbook.from_filelike(file)
        sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names)
        grids = {sheet.name: sheet.to_python(skip_empty_area=False) for sheet in sheets}
    except CalamineError as error:
        raise ValueError(error) from None
    tops = {name: grid[:_HEADER_SEARCH_ROWS] for name, grid in grids.items()}
    names = [name for name, top in tops.items() if any(_header_fit(cells, shape)[0] > 1 for cells in top)]
    names = list(grids) if shape.header else names or list(grids)[:1]
    return [
        Sheet(
            *((place, title) if len(names) == 1 else (f"{place}, sheet {name}", name)),
            lambda name=name: _grid(enumerate(grids[name], 1), shape),
        )
        for name in names
    ]


def _parquet(opener: _Opener) -> Rows:
    import pyarrow as pa
    import pyarrow.parquet as pq

    def values(column: Any) -> list[Any]:
        if pa.types.is_timestamp(column.type):
            micros = column.cast(pa.timestamp("us", column.type.tz), safe=False).cast(pa.int64())
            kind = Micros if column.type.tz else WallClock
            return [value if value is None else kind(value) for value in micros.to_pylist()]
        if pa.types.is_float32(column.type):  # by way of text, a single-precision 0.1 stays 0.1
            column = column.cast(pa.string()).cast(pa.float64())
        return column.to_pylist()

    with _seekable(opener) as source, pq.ParquetFile(source) as file:
        names = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]  # pandas's own
        batches = file.iter_batches(8192, columns=names, use_threads=False)
        rows = itertools.chain.from_iterable(zip(*map(values, batch.columns), strict=True) for batch in batches)
        yield from enumerate(map(dict, map(zip, itertools.repeat(_named(names)), rows)), 1)


def _xml(opener: _Opener) -> Rows:
    with opener() as file:
        yield from iso20022.read_xml(file)


def _sheets(place: str, name: Path, opener: _Opener, shape: Shape) -> list[Sheet]:
    suffix = format_of(name)
    if suffix in _SPREADSHEETS:
        return _workbook(place, name.name, opener, shape)
    readers = {".parquet": _parquet, ".jsonl": _json_lines, ".ndjson": _json_lines, ".json": _json, ".xml": _xml}
    readers |= dict.fromkeys(_DELIMITED, partial(_delimited, shape=shape))
    if suffix not in readers:
        raise ValueError(f"the name {name.name} ends in none of {', '.join(SUFFIXES)}")
    return [Sheet(place, name.name, partial(readers[suffix], opener))]


def _member(path: Path, name: str) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        return archive.open(name)


def sheets_in(path: Path, shape: Shape) -> list[Sheet]:
    with _reading(path):
        if path.suffix.lower() != ".zip":
            unpack = _UNPACKERS.get(path.suffix.lower(), lambda path: path.open("rb"))
            return _sheets(str(path), path, partial(unpack, path), shape)
        with zipfile.ZipFile(path) as archive:
            names = sorted(name for name in archive.namelist() if not re.search(r"/$|(^|/)(\.|__MACOSX)", name))
        members = ((f"{path}, {name}", Path(name), partial(_member, path, name)) for name in names)
        return [sheet for member in members for sheet in _sheets(*member, shape)]


def read_rows(path: Path, known: frozenset[str]) -> Rows:
    """`known` names the columns that mark the header row."""
    for sheet in sheets_in(path, Shape(frozenset(map(squashed, known)))):
        yield from sheet.rows()
