"""Amounts as files spell them. What one value leaves open, such as 1,234, the rest of its column may settle."""

import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from functools import cached_property

from ..core import money
from ..core.errors import InvalidInput, RingfenceError
from ..core.fields import as_text
from .dates import Column
from .mapping import Mapping
from .tables import Row

_PLAIN = re.compile(r"\d+(?:\.\d\d?)?")
_UNIT = r"[A-Za-z]{3}|[A-Z]{0,2}\$|[€£¥₹]"
_DRESSED = re.compile(
    rf"(?P<sign>[-+\u2212(]?)\s*(?P<before>{_UNIT})?\s*(?P<inner_sign>[-\u2212(]?)"
    rf"(?P<number>[.,]?\d[\d.,'\u2019\s]*?)\s*(?P<after>{_UNIT})?\s*(?P<end>[-)]?)"
)
_SYMBOLS = {"€": "EUR", "£": "GBP", "₹": "INR", "US$": "USD"}


class Amounts:
    """Reads one column."""

    def __init__(self, place: str, name: str, column: Column, mapping: Mapping) -> None:
        self._place, self._name, self._column, self._mapping = place, name, column, mapping

    def settle(self, row: Row, field: str) -> None:
        """Leaves a plain number in the row, and the currency that stood beside it."""
        value = row.get(field)
        if type(value) is str and not _PLAIN.fullmatch(value):
            row[field] = value = self._undressed(unicodedata.normalize("NFKC", value).strip(), row)
        if self._mapping.round_amounts and field == "amount":
            with suppress(InvalidOperation):  # the intake says what is wrong with it
                digits = money.minor_digits(money.parse_currency(as_text(row.get("currency"))))
                row[field] = round(Decimal(str(value)), digits)

    @cached_property
    def decimal_mark(self) -> str | None:
        if self._mapping.decimal:
            return self._mapping.decimal
        marks = {money.decimal_mark(match["number"]) for match in self._matches()} - {None}
        return marks.pop() if len(marks) == 1 else None

    @cached_property
    def has_negatives(self) -> bool:
        return any(map(_is_negative, self._matches()))

    def _matches(self) -> Iterator[re.Match[str]]:
        return (match for _, text in self._column() if (match := _DRESSED.fullmatch(text)))

    @cached_property
    def _has_one_unit(self) -> bool:
        return len({match["before"] or match["after"] for match in self._matches()} - {None}) == 1

    def _undressed(self, text: str, row: Row) -> str:
        if not (match := _DRESSED.fullmatch(text)):
            return text
        currency = (as_text(row.get("currency")) or "").upper()
        if unit := match["before"] or match["after"]:
            code = _SYMBOLS.get(unit, unit.upper())
            if code.isalpha() and currency not in ("", code):
                raise InvalidInput(self._name, f"{text!r} is not in the row's currency, {currency}")
            if code.isalpha():
                row["currency"] = currency = code
            elif not currency and not self._has_one_unit:
                raise InvalidInput(self._name, f"several currencies use {unit}. Add a column with the currency")
        number = match["number"].replace("\u2019", "'")
        try:
            plain = money.as_written(number, currency, self.decimal_mark if money.is_ambiguous(number) else None)
        except InvalidInput:
            raise RingfenceError(
                f"{self._place}, column {self._name}: no row settles whether {number} has thousands or decimals. "
                "Name the decimal mark with --decimal . or --decimal ,"
            ) from None
        return f"-{plain}" if _is_negative(match) else plain


def _is_negative(match: re.Match[str]) -> bool:
    return bool(match["sign"].strip("+") or match["inner_sign"] or match["end"])
