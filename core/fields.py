"""Single values, as requests and files spell them."""

import math
import re
import unicodedata
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import date, datetime
from typing import Any

from . import clock, money
from .errors import InvalidInput

LONGEST_ID = 256
LONGEST_TEXT = 4096
FURTHEST_AHEAD = clock.DAY  # of a date that moves no clock, such as an account's opening

_PLACEHOLDERS = frozenset(
    ["", "unknown", "notprovided", "not provided", "n/a", "null", "none", "nan", "-", "0.0.0.0", "::"]
)
BOOLEANS = dict.fromkeys(["true", "t", "yes", "y", "1", "1.0", "fraud"], True)
BOOLEANS |= dict.fromkeys(["false", "f", "no", "n", "0", "0.0", "genuine", "legit", "legitimate"], False)
CONTROL = re.compile(r"[\x00-\x1f\ud800-\udfff]")
_EPOCH_SECONDS = re.compile(r"\d{9,10}(\.\d+)?")
# What pandas and spreadsheets make of an id of digits.
_AS_EXPORTED = re.compile(r'(?P<whole>\d+)\.0|="(?P<quoted>[^"]*)"|(?P<rounded>\d[.,]\d+[eE]\+\d\d)')
_ROUNDED = "is stored as a rounded number: save the column as text"

Fields = Mapping[str, Any]


class Micros(int):
    """A time that its reader has already converted."""


def as_text(value: object) -> str | None:
    if type(value) is str:
        return value.strip() or None
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return None
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    elif isinstance(value, Micros):
        with suppress(OverflowError):  # a year that no calendar has stays a number
            value = clock.to_iso(value)
    return str(value).strip() or None


def parse_time(field: str, value: object) -> int:
    if isinstance(value, Micros):
        return int(value)
    if isinstance(value, datetime):
        return clock.to_micros(value)
    text = value.isoformat() if isinstance(value, date) else as_text(value) or ""
    if _EPOCH_SECONDS.fullmatch(text):
        return round(float(text) * clock.SECOND)
    try:
        return clock.to_micros(datetime.fromisoformat(text.upper().removesuffix("UTC").strip()))
    except ValueError:
        raise InvalidInput(field, f"{text!r} is not an ISO 8601 time such as 2026-03-04T12:30:00Z") from None


def parse_boolean(field: str, value: object) -> bool:
    answer = BOOLEANS.get((as_text(value) or "").lower())
    if answer is None:
        raise InvalidInput(field, "is required" if value is None else f"{value!r} is neither true nor false")
    return answer


def parse_word(fields: Fields, field: str) -> str | None:
    text = as_text(fields.get(field))
    return text and text[:LONGEST_ID].lower().replace(" ", "_").replace("-", "_")


def parse_choice(fields: Fields, field: str, choices: tuple[str, ...]) -> str:
    word = parse_word(fields, field)
    if word is None or word not in choices:
        raise InvalidInput(field, f"must be one of {', '.join(choices)}, not {fields.get(field)!r}")
    return word


def parse_degrees(fields: Fields, field: str, limit: int) -> float | None:
    if (value := fields.get(field)) is None or (text := as_text(value)) is None:
        return None
    try:
        if abs(degrees := float(text)) <= limit:
            return degrees
    except ValueError:
        pass
    raise InvalidInput(field, f"{text!r} is not a number from -{limit} to {limit}")


def parse_quantity(fields: Fields, field: str) -> float | None:
    if (text := as_text(fields.get(field))) is None:
        return None
    try:
        quantity = float(money.as_written(text, "") if isinstance(fields[field], str) else text)
    except InvalidInput:
        raise InvalidInput(field, f"{text!r} may have thousands or decimals. Write it like 1234.50") from None
    except ValueError:
        quantity = math.nan
    if not 0 <= quantity < money.LARGEST_MINOR:
        raise InvalidInput(field, f"{text!r} is not a number of zero or more")
    return quantity


def as_list(value: Any) -> list[Any]:
    """A cell may hold a list, or its items with semicolons, commas or bars between them."""
    if isinstance(value, str):
        return [item.strip(" \"'") for item in re.split(r"[;,|\n]", value.strip("[] "))]
    return list(value) if isinstance(value, Iterable) else [] if value is None else [value]


def _checked_name(field: str, text: str) -> str:
    if len(text) > LONGEST_ID or CONTROL.search(text):
        raise InvalidInput(field, f"must be one line of at most {LONGEST_ID} characters")
    if not (match := _AS_EXPORTED.fullmatch(text)):
        return text
    if match["rounded"]:
        raise InvalidInput(field, _ROUNDED)
    return match["whole"] or match["quoted"]


def parse_name(field: str, value: object) -> str | None:
    if type(value) is str:
        text = value.strip() if value.isascii() else unicodedata.normalize("NFC", value.strip())
    elif isinstance(value, float) and abs(value) >= 1e15:
        raise InvalidInput(field, _ROUNDED)
    elif isinstance(value, list | dict):
        raise InvalidInput(field, "must be text, not a list or an object")
    else:
        text = as_text(value) or ""
    if len(text) > LONGEST_ID or not text.isalnum():
        text = _checked_name(field, text)
    return None if text.lower() in _PLACEHOLDERS else text


def required(value: str | None, field: str) -> str:
    if value is None:
        raise InvalidInput(field, "is required")
    return value
