"""Dated exchange rates. The intake stores a payment's value with it, so no later rate changes a past decision."""

import bisect
import math
import time
from decimal import Decimal
from pathlib import Path

import msgspec

from . import money
from .errors import InvalidInput, RingfenceError
from .events import Payment, StaffSession
from .home import Home, write_private
from .settings import Section, settings

_LOOK_EVERY_SECONDS = 0.5

Table = dict[str, dict[str, dict[int, Decimal]]]  # by base currency, currency, and the time from which it holds


class MoneySettings(Section, frozen=True):
    base_currency: str | None = None


def _merge(table: Table, more: Table) -> None:
    for base, currencies in more.items():
        for currency, rates in currencies.items():
            table.setdefault(base, {}).setdefault(currency, {}).update(rates)


class Rates:
    """A rate is what one unit of a currency is worth in the base currency. With a `path`, it follows that file."""

    def __init__(self, base: str | None = None, path: Path | None = None) -> None:
        self.base, self._named_base, self._path = base, base, path
        self._added: Table = {}
        self._dated: dict[str, tuple[list[int], list[Decimal]]] = {}
        self._version: tuple[int, int] | None = None
        self._next_look = 0.0
        self._look()

    @classmethod
    def of(cls, home: Home) -> Rates:
        try:
            base = money.parse_currency(settings(home, "money", MoneySettings).base_currency)
        except InvalidInput as error:
            raise RingfenceError(f"{home.settings}, [money]: base_{error}") from None
        return cls(base, home.path / "rates.json")

    def add(self, base: str | None, currency: str, since: int, rate: Decimal) -> None:
        """For this process alone, until `save`."""
        if (base := base or self.base) is None:
            raise RingfenceError("Rates need a base currency. Give them a column base, or add --set base=EUR")
        if base != (self.base or base):
            raise InvalidInput("base", f"is {base}, but the base currency is {self.base}")
        if self._added.setdefault(base, {}).setdefault(currency, {}).setdefault(since, rate) != rate:
            raise InvalidInput("rate", f"differs from an earlier row's for {currency} on that date")
        self.base, self._version, self._next_look = base, None, 0.0

    def save(self) -> int:
        """Returns how many rates were added or changed, once a running service has had the time to see them."""
        if not self._added or self._path is None:
            return 0
        before, table = self._stored(), self._table()
        write_private(self._path, msgspec.json.encode(table))
        time.sleep(_LOOK_EVERY_SECONDS if table != before else 0)
        return sum(
            before.get(base, {}).get(currency, {}).get(since) != rate
            for base, currencies in self._added.items()
            for currency, rates in currencies.items()
            for since, rate in rates.items()
        )

    def put_value(self, event: Payment | StaffSession) -> None:
        """By the latest rate at or before the event. One with no currency is taken to be in the base currency."""
        if time.monotonic() >= self._next_look:
            self._look()
        if self.base is None or event.currency in (None, self.base) or event.amount_minor is None:
            return
        times, rates = self._dated.get(event.currency, ((), ()))
        if (at := bisect.bisect_right(times, event.time)) == 0:
            event.unrated = True
            return
        shift = money.minor_digits(self.base) - money.minor_digits(event.currency)
        minor = round((event.amount_minor * rates[at - 1]).scaleb(shift))
        if minor >= money.LARGEST_MINOR:
            raise InvalidInput("amount", f"is absurdly large in {self.base}")
        # Zero would make a card check of it.
        event.base_minor, event.base_currency = max(minor, min(event.amount_minor, 1)), self.base

    def _stored(self) -> Table:
        try:
            return msgspec.json.decode(self._path.read_bytes(), type=Table) if self._path else {}
        except FileNotFoundError:
            return {}
        except msgspec.DecodeError as error:
            raise RingfenceError(f"{self._path} is damaged ({error}). Delete it, and import the rates again") from None

    def _table(self) -> Table:
        _merge(table := self._stored(), self._added)
        return table

    def _look(self) -> None:
        status = self._path.stat() if self._path and self._path.exists() else None
        if (version := (status.st_ino, status.st_mtime_ns) if status else (0, 0)) != self._version:
            table = self._table()
            base = self._named_base or next(iter(table), None)
            dated = {currency: sorted(rates.items()) for currency, rates in table.get(base or "", {}).items()}
            self._dated = {
                code: ([at for at, _ in rates], [rate for _, rate in rates]) for code, rates in dated.items()
            }
            self.base, self._version = base, version
        self._next_look = time.monotonic() + _LOOK_EVERY_SECONDS if self._path else math.inf
