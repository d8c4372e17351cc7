"""Reads a table, in any supported file format, as numbered rows of named fields."""

import csv
import gzip
import itertools
import json
from collections.abc import Iterable, Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any

from ..core.errors import InvalidInput, RingfenceError
from ..core.intake import Micros, as_text

Row = dict[str, Any]
# A row that could not be read keeps its number, so that it is reported with the rest.
Rows = Iterator[tuple[int, Row | InvalidInput]]

SUFFIXES = (".parquet", ".csv", ".tsv", ".jsonl", ".ndjson", ".xlsx")
_HEADER_SEARCH_ROWS = 20


def format_of(path: Path) -> str | None:
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    return suffix if suffix in SUFFIXES else None


def column_name(cell: object) -> str:
    return "_".join(str(cell).lower().replace("-", " ").split())


def _named(header: Iterable[object]) -> list[str]:
    names = [column_name(cell) for cell in header]
    if repeated := {name for name in names if name and names.count(name) > 1}:
        raise ValueError(f"it has two columns named {min(repeated)}")
    return names


def _grid(lines: Iterable[tuple[int, list[Any]]], known: frozenset[str]) -> Rows:
    """The header is the first row that names two known columns, or the only one: a title may stand above it."""
    lines = (line for line in lines if any(as_text(cell) for cell in line[1]))
    top = list(itertools.islice(lines, _HEADER_SEARCH_ROWS))
    start = next((at for at, (_, cells) in enumerate(top) if len(known.intersection(map(column_name, cells))) > 1), 0)
    header = _named(top[start][1]) if top else []
    width = max((at + 1 for at, name in enumerate(header) if name), default=0)
    for number, cells in itertools.chain(top[start + 1 :], lines):
        if len(cells) != width and any(as_text(cell) for cell in cells[width:]):
            yield number, InvalidInput("row", f"has {len(cells)} fields, but the header has {width}")
        else:
            yield number, dict(itertools.zip_longest(header[:width], cells[:width]))


def _open_text(path: Path) -> Any:
    return (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rt", encoding="utf-8-sig", newline="")


def _delimited(path: Path, known: frozenset[str]) -> Rows:
    with _open_text(path) as file:
        top = list(itertools.islice(file, _HEADER_SEARCH_ROWS))

        def known_columns(delimiter: str) -> int:
            rows = csv.reader(top, delimiter=delimiter, skipinitialspace=True)
            return max((len(known.intersection(map(column_name, cells))) for cells in rows), default=0)

        reader = csv.reader(
            itertools.chain(top, file), delimiter=max(",;\t|", key=known_columns), skipinitialspace=True
        )
        yield from _grid(((reader.line_num, cells) for cells in reader), known)


def _json_lines(path: Path) -> Rows:
    with _open_text(path) as file:
        for number, line in enumerate(file, 1):
            if not line.strip():
                continue
            try:
                row = json.loads(line, parse_float=lambda text: Decimal(text) if len(text) < 17 else float(text))
                yield number, dict(zip(_named(row), row.values(), strict=True))
            except (ValueError, AttributeError, TypeError) as error:
                yield number, InvalidInput("row", f"is not a JSON object ({error})")


def _spreadsheet(path: Path, known: frozenset[str]) -> Rows:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        workbook = CalamineWorkbook.from_path(str(path))
        cells = workbook.get_sheet_by_index(0, load_merged_cells=False).to_python(skip_empty_area=False)
    except CalamineError as error:
        raise ValueError(error) from None
    yield from _grid(enumerate(cells, 1), known)


def _parquet(path: Path) -> Rows:
    import pyarrow as pa
    import pyarrow.parquet as pq

    def values(column: Any) -> list[Any]:
        if pa.types.is_timestamp(column.type):
            micros = column.cast(pa.timestamp("us", column.type.tz), safe=False).cast(pa.int64())
            return [value if value is None else Micros(value) for value in micros.to_pylist()]
        # As text, a single-precision 0.1 stays 0.1.
        return (column.cast(pa.string()) if pa.types.is_float32(column.type) else column).to_pylist()

    with pq.ParquetFile(path) as file:
        header = _named(file.schema_arrow.names)
        rows = (row for batch in file.iter_batches() for row in zip(*map(values, batch.columns), strict=True))
        for number, row in enumerate(rows, 1):
            yield number, dict(zip(header, row, strict=True))


def read_rows(path: Path, known: frozenset[str]) -> Rows:
    """`known` names the columns that mark the header row."""
    try:
        match format_of(path):
            case ".parquet":
                yield from _parquet(path)
            case ".jsonl" | ".ndjson":
                yield from _json_lines(path)
            case ".xlsx":
                yield from _spreadsheet(path, known)
            case ".csv" | ".tsv":
                yield from _delimited(path, known)
            case _:
                raise ValueError(f"its name ends in none of {', '.join(SUFFIXES)}")
    except UnicodeDecodeError:
        raise RingfenceError(f"Cannot read {path}: it is not UTF-8 text. Save it as UTF-8") from None
    except (OSError, EOFError, ValueError, csv.Error) as error:
        raise RingfenceError(f"Cannot read {path}: {error}") from None
