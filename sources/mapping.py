"""What a user says of their files, in options or a mapping file, where the files do not say it themselves."""

import re
import tomllib
from collections.abc import Sequence
from datetime import UTC, tzinfo
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import msgspec

from ..core.errors import InvalidInput, RingfenceError

DATE_ORDERS = ("dmy", "mdy", "ymd")


class Mapping(msgspec.Struct, forbid_unknown_fields=True, frozen=True, kw_only=True):
    """A field may be written `table.field`, for that table alone."""

    columns: dict[str, str] = {}  # the column that holds each field
    constants: dict[str, str] = {}  # for fields that have no column
    values: dict[str, dict[str, str]] = {}  # for each field, the file's words and what they mean
    ignore: list[str] = []
    header: list[str] = []
    skip: str | None = None
    dates: str | None = None
    decimal: str | None = None
    timezone: str | None = None
    round_amounts: bool = False

    def __post_init__(self) -> None:
        if self.dates not in (None, *DATE_ORDERS) and "%" not in self.dates:
            raise InvalidInput("--dates", f"must be {', '.join(DATE_ORDERS)} or a pattern such as '%d%m%Y %H%M'")
        if self.decimal not in (None, ".", ","):
            raise InvalidInput("--decimal", "must be . or ,")
        try:
            re.compile(self.skip or "")
        except re.error as error:
            raise InvalidInput("skip", f"is no regular expression: {error}") from None
        _ = self.zone

    @property
    def zone(self) -> tzinfo:
        try:
            return ZoneInfo(self.timezone) if self.timezone else UTC
        except ZoneInfoNotFoundError, ValueError, OSError:
            raise InvalidInput("--timezone", f"{self.timezone!r} is no time zone such as Europe/Berlin") from None


def _pairs(option: str, texts: Sequence[str], example: str) -> dict[str, str]:
    pairs = [pair.partition("=") for text in texts for pair in re.split(r",(?=\s*[\w.]+\s*=)", text)]
    if wrong := next(("".join(pair) for pair in pairs if not pair[0].strip() or not pair[2].strip()), None):
        raise InvalidInput(option, f"{wrong!r} is not of the form {example}")
    return {field.strip().lower(): value.strip() for field, _, value in pairs}


def mapping_from(
    file: Path | None, columns: Sequence[str], constants: Sequence[str], ignore: Sequence[str], **options: Any
) -> Mapping:
    """The options go before the file."""
    try:
        stored = msgspec.convert(tomllib.loads(file.read_text(encoding="utf-8-sig")) if file else {}, Mapping)
    except (OSError, ValueError, msgspec.ValidationError) as error:
        raise RingfenceError(f"Cannot read the mapping {file}: {error}") from None
    options = {name: value for name, value in options.items() if value is not None} | {
        "columns": stored.columns | _pairs("--map", columns, "payer=orig_acct"),
        "constants": stored.constants | _pairs("--set", constants, "currency=EUR"),
        "ignore": [*stored.ignore, *(name for text in ignore for name in text.split(","))],
    }
    return Mapping(**msgspec.structs.asdict(stored) | options)
