"""Lists of addresses, ranges, URLs and the like: one to a line, in a CSV column, or in Tor's own format."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime

from ...core import clock
from ...core.errors import InvalidInput
from ...core.fields import parse_time
from ..findings import Findings, category_in
from ..indicators import kind_of

Row = dict[str, str]

_COMMENT = ("#", ";", "//")
_SAMPLE, _TITLE_ROWS = 200, 6
_VALUE_COLUMNS = re.compile(
    r"(?:(?:dst|src)_)?(?:ip|ip_?address|cidr|url|domain|host|ioc|ioc_value|indicator|value|iban|device)"
)
_DATE_COLUMNS = ("last_online", "last_seen", "last_seen_utc", "date", "dateadded", "first_seen", "first_seen_utc")
_FILE_DATE = re.compile(r"(?:Last updated|Source File Date) *: *(.*\d{4}.*?)[ #]*$", re.MULTILINE)
_FIRST_CELL = re.compile(r"""\s*"?([^\t"]*?)"?(?:\s*$|\t|\s+[#;]|[;,](?=\s|"))""")


def _cells(line: str, delimiter: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]


def _header(lines: list[str]) -> tuple[int, str, list[str]] | None:
    """Its place, its delimiter and its names. It is the first row, the comment above that, or a row under a title."""
    first = next((at for at, line in enumerate(lines) if line.strip() and not line.lstrip().startswith(_COMMENT)), 0)
    for at in (first, max(first - 1, 0), *range(first + 1, min(first + _TITLE_ROWS, len(lines)))):
        line = lines[at].lstrip("# ")[:2000]
        delimiter = max(",;\t|", key=line.count)
        names = [name.lower().replace(" ", "_") for name in _cells(line, delimiter)]
        if any(map(_VALUE_COLUMNS.fullmatch, names)) and (at <= first or len(names) > 1):
            return at, delimiter, names
    return None


def _first_cell(line: str) -> str:
    cell = match[1] if (match := _FIRST_CELL.match(line[:4096])) else line
    return cell if "://" in cell else re.split(r"[,;]", cell)[0]


def _rows(lines: list[str]) -> Iterator[tuple[int, Row]]:
    start, delimiter, names = _header(lines) or (-1, "", [])
    column = next(filter(_VALUE_COLUMNS.fullmatch, names), "")
    skipped = (*(mark for mark in _COMMENT if mark != delimiter), "ExitNode ", "Published ", "LastStatus ")
    for number, line in enumerate(lines[start + 1 :], start + 2):
        if not (line := line.strip()).strip(",;") or line.startswith(skipped):
            continue
        if names:
            row = dict(zip(names, _cells(line[:100_000], delimiter), strict=False))
            yield number, row | {"value": row.get(column, ""), "kind": "device" * (column == "device")}
        elif line.startswith("ExitAddress "):
            yield number, dict(zip(("value", "date"), line.split(maxsplit=2)[1:], strict=False))
        else:
            yield number, {"value": _first_cell(line)}


def is_list(text: str) -> bool:
    rows = [row for _, row in _rows(text[:200_000].split("\n")[:_SAMPLE])]
    return 2 * sum(bool(row.get("kind") or kind_of(row["value"][:4096])) for row in rows) > len(rows) or not rows


def _file_date(comments: str) -> int | None:
    if found := _FILE_DATE.search(comments):
        with suppress(ValueError):
            return clock.to_micros(datetime.strptime(found[1], "%a %b %d %H:%M:%S UTC %Y"))
        with suppress(InvalidInput):
            return parse_time("date", found[1].replace("(UTC)", ""))
    return None


def read_list(findings: Findings, text: str) -> None:
    """A date of publication that is given overrides the list's own dates."""
    lines, document = text.split("\n"), findings.document
    comments = "\n".join(line[:300] for line in lines[:_SAMPLE] if line.startswith(_COMMENT))
    # A compiled list names its parts, such as bambenek_c2, which say nothing of the whole.
    words = " ".join([document.name, re.sub(r"\w+_\w+", "", comments), *(line[:300] for line in lines[:2])])
    category = "anonymiser" if "ExitNode" in words else category_in(words, "block_list")
    findings.usual["seen_at"] = document.published or _file_date(comments)
    report, families = findings.threat(f"report:{findings.digest}", "report", document.name), dict[str, str]()
    for number, row in _rows(lines):
        with findings.reading(f"line {number}"):
            if not (kind := row.get("kind") or kind_of(row["value"][:4096])):
                raise ValueError(f"{row['value'][:80]!r} is no address, range, domain, URL or hash")
            date = (
                next((row[name] for name in _DATE_COLUMNS if row.get(name)), None)
                if document.published is None
                else None
            )
            id, seen_at = f"{findings.usual['source']}:{row['value'][:2048]}", date and parse_time("date", date)
            findings.indicator(id, kind, row["value"], category, report, seen_at=seen_at)
            if family := row.get("malware"):
                families[family] = families.get(family) or findings.named("malware", family).id
                findings.link(id, "indicates", families[family])
