"""Times as files spell them. What one value leaves open, such as 03/04/2026, the rest of its column may settle."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from functools import cached_property, lru_cache
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from ..core import clock
from ..core.errors import InvalidInput, RingfenceError
from ..core.fields import Micros, as_text
from .mapping import DATE_ORDERS, Mapping
from .tables import WallClock

Column = Callable[[], Iterable[tuple[int, str]]]  # reads the file again: each line, and its value

_DAY = re.compile(
    r"(?:[a-z]{3,9},? (?=[a-z]{3}|\d\d?[ -][a-z]))??"  # a weekday
    r"(\d{1,4}[-/.] ?\d\d?[-/.] ?\d{1,4}|\d{8}|\d{6}"
    r"|\d\d?(?:st|nd|rd|th|\.)?[ -]?[a-z]{3,9}\.?,?[ -]?\d\d(?:\d\d)?|[a-z]{3,9}\.? \d\d?(?:st|nd|rd|th)?,? \d{4})"
    r"(?:(?:,? at |,? +|[T_:])(.+))?",
    re.IGNORECASE,
)
_CLOCK = re.compile(
    r"(\d\d?)(?:[:.]?(\d\d)(?:[:.]?(\d\d)(?:[.,](\d+))?)?)?\s*(?:([ap])\.?m\.?)?\s*([-+a-z].*)?", re.IGNORECASE
)
_TIME_OF_DAY = re.compile(r"\d\d?:\d\d.*|\d{1,6}|\d\d?\.\d\d(?:\.\d\d)?")
_OFFSET = re.compile(r"(?:UTC|GMT)?([-+])(\d\d?):?(\d\d)?")
_NUMBER = re.compile(r"\d+(?:\.\d+)?")
_MONTHS = "january february march april may june july august september october november december"
# Only abbreviations that one part of the world has to itself.
_ZONES = {"Z": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9}
_ZONES |= {"EST": -5, "EDT": -4, "MDT": -6, "PDT": -7}
_EPOCH_UNITS = {9: 1e6, 10: 1e6, 13: 1e3, 16: 1, 19: 1e-3}  # microseconds, by the number of digits
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)
_SPREADSHEET_DAYS = (25_569, 73_050)  # 1970 to 2100


def _date(year: str, month: str | int, day: str) -> date | None:
    if len(year) not in (2, 4) or len(day) > 2:
        return None
    # A year of two digits is the latest that is not in the future.
    number = int(year) if len(year) == 4 else (this := date.today().year) - (this - int(year)) % 100
    with suppress(ValueError):
        return date(number, int(month), int(day))
    return None


@lru_cache(maxsize=16_384)
def _readings(text: str) -> dict[str, date]:
    """The date under each order in which it is one. The key is empty where its form leaves no choice."""
    parts = re.findall(r"\d+", text)
    if name := re.search(r"[a-z]{3,}", re.sub(r"(?<=\d)(st|nd|rd|th)", "", text.lower())):
        month = next((at for at, month in enumerate(_MONTHS.split(), 1) if month.startswith(name[0])), 0)
        found = {"": _date(parts[1], month, parts[0])}
    elif len(parts[0]) == 4 or (len(text) == 8 == len(parts[0]) and text[:2] in ("19", "20") and text[4:6] <= "12"):
        found = {"": _date(*parts) if len(parts) == 3 else _date(text[:4], text[4:6], text[6:])}
    else:
        first, second, third = parts if len(parts) == 3 else (text[:2], text[2:4], text[4:])
        dates = _date(third, second, first), _date(third, first, second), _date(first, second, third)
        found = dict(zip(DATE_ORDERS, dates, strict=True))
    return {order: day for order, day in found.items() if day}


def with_date(day: Any, value: Any) -> Any:
    """Of a file that has a column of dates, and perhaps one of times."""
    if (text := value.isoformat() if isinstance(value, time) else as_text(value)) is None:
        return day
    if as_text(day) is None or not _TIME_OF_DAY.fullmatch(text):
        return value
    day = clock.to_datetime(day) if isinstance(day, Micros) else day
    if text.isdecimal() and len(text) > 2:  # a number has lost the zero of 09:30
        text = text.zfill(4 if len(text) <= 4 else 6)
    return f"{day.isoformat()[:10] if isinstance(day, date) else as_text(day)} {text}"


class Dates:
    """Reads one column."""

    def __init__(self, place: str, name: str, column: Column, mapping: Mapping) -> None:
        self._where, self._name, self._column = f"{place}, column {name}", name, column
        self._given, self._zone = mapping.dates, mapping.zone

    def read(self, value: Any) -> Micros | None:
        if isinstance(value, Micros):
            if type(value) is not WallClock or self._zone is UTC:
                return value
            moment = clock.to_datetime(value).replace(tzinfo=None)
        elif isinstance(value, date):
            moment = value if isinstance(value, datetime) else datetime.combine(value, time())
        elif (text := as_text(value)) is None:
            return None
        else:
            try:
                moment = self._moment(text)
            except ValueError, OverflowError:
                raise InvalidInput(
                    self._name, f"{text!r} is not a time such as 2026-03-04T12:30:00Z. --dates takes a pattern"
                ) from None
        in_zone = moment if moment.tzinfo or self._zone is UTC else moment.replace(tzinfo=self._zone)
        return Micros(clock.to_micros(in_zone))

    def _moment(self, text: str) -> datetime:
        if text[4:5] == "-":
            try:
                return datetime.fromisoformat(text)
            except ValueError:
                pass
        if self._given and "%" in self._given:
            return datetime.strptime(text, self._given)
        if _NUMBER.fullmatch(text):
            digits = len(text.partition(".")[0])
            if digits in _EPOCH_UNITS:
                return clock.to_datetime(round(float(text) * _EPOCH_UNITS[digits]))
            if digits == 5 and self._counts_days:
                return _SPREADSHEET_EPOCH + timedelta(seconds=round(float(text) * 86_400))
            text = f"{text[:8]} {text[8:]}" if digits in (12, 14) else text
        if not (match := _DAY.fullmatch(text)):
            raise ValueError(text)
        return self._at(self._day(match[1]), match[2] or "0")

    def _day(self, text: str) -> date:
        readings = _readings(text)
        orders = [""] if "" in readings or not readings else [self._given] if self._given else self._orders
        if "." in text and "dmy" in orders:  # nobody writes the month first with points
            orders = ["dmy"]
        days = {order: readings[order] for order in orders if order in readings}
        if len(set(days.values())) > 1:
            choices = " or ".join(f"--dates {order} for {day}" for order, day in days.items())
            raise RingfenceError(f"{self._where}: no row settles what {text} means. Add {choices}")
        if not days:
            raise ValueError(text)
        return next(iter(days.values()))

    @cached_property
    def _orders(self) -> list[str]:
        """Those in which every date of the column can be read, as one since 1970."""
        orders = list[str](DATE_ORDERS)
        for line, text in self._column():
            readings = _readings(match[1]) if (match := _DAY.fullmatch(text)) else {}
            possible = [order for order, day in readings.items() if order and day.year >= 1970]
            if possible and not (orders := [order for order in orders if order in possible]):
                raise RingfenceError(
                    f"{self._where}: {text} on line {line} has day and month in another order "
                    "than earlier rows. Add --dates dmy or --dates mdy, and the rows that differ are reported"
                )
        return orders

    @cached_property
    def _counts_days(self) -> bool:
        """As spreadsheets do. Seconds since the start of a file would not all lie in this range."""
        first, last = _SPREADSHEET_DAYS
        return all(first <= float(text) < last for _, text in self._column() if _NUMBER.fullmatch(text))

    def _at(self, day: date, text: str) -> datetime:
        if not (match := _CLOCK.fullmatch(text)) or (match[5] and int(match[1]) > 12):
            raise ValueError(text)
        hour, minute, second, fraction, half, zone = match.groups("")
        hour = int(hour) % 12 + 12 * (half.lower() == "p") if half else int(hour)
        rest = int(minute or 0), int(second or 0), int(fraction[:6].ljust(6, "0"))
        ends_day = hour == 24 and not any(rest)
        moment = datetime.combine(day + timedelta(ends_day), time(0 if ends_day else hour, *rest))
        return moment.replace(tzinfo=self._zone_named(zone, moment)) if zone else moment

    def _zone_named(self, name: str, moment: datetime) -> tzinfo:
        if match := _OFFSET.fullmatch(name):
            return timezone(timedelta(hours=int(match[2]), minutes=int(match[3] or 0)) * (-1 if match[1] == "-" else 1))
        for there in (moment.replace(tzinfo=self._zone, fold=fold) for fold in (0, 1)):
            if there.tzname() == name.upper():
                return timezone(there.utcoffset() or timedelta())
        if name.upper() in _ZONES:
            return timezone(timedelta(hours=_ZONES[name.upper()]))
        with suppress(ZoneInfoNotFoundError, ValueError, OSError):
            if "/" in name:
                return ZoneInfo(name)
        raise InvalidInput(self._name, f"the time zone {name!r} is unknown or ambiguous. Name it with --timezone")
