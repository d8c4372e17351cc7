"""Time is whole microseconds since 1970, in UTC."""

import re
import time
from datetime import UTC, datetime, timedelta

from .errors import InvalidInput

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
CENTURY = 36_525 * DAY

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_ZONELESS_EPOCH = _EPOCH.replace(tzinfo=None)
_MICROSECOND = timedelta(microseconds=1)
_UNITS = {"s": SECOND, "m": MINUTE, "h": HOUR, "d": DAY, "w": 7 * DAY}


def now() -> int:
    return time.time_ns() // 1000


def to_micros(moment: datetime) -> int:
    """A time with no zone is taken as UTC."""
    return (moment - (_EPOCH if moment.tzinfo else _ZONELESS_EPOCH)) // _MICROSECOND


def to_datetime(micros: int) -> datetime:
    return _EPOCH + timedelta(microseconds=micros)


def to_iso(micros: int) -> str:
    return to_datetime(micros).isoformat().replace("+00:00", "Z")


def parse_duration(field: str, text: str) -> int:
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?([smhdw])", text.strip().lower())
    if not match:
        raise InvalidInput(field, f"{text!r} is not a duration such as 90m, 12h or 7d")
    if (micros := float(match[1]) * _UNITS[match[2]]) > CENTURY:
        raise InvalidInput(field, "is longer than a century")
    return round(micros)


def describe_duration(micros: float) -> str:
    for unit, name in ((DAY, "days"), (HOUR, "hours"), (MINUTE, "minutes")):
        if micros >= 2 * unit:
            return f"{micros / unit:,.0f} {name}"
    return f"{micros / SECOND:.0f} seconds"
