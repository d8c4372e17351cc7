"""Exact amounts: whole minor units of an ISO 4217 currency."""

import re
from decimal import Decimal, InvalidOperation

from iso4217 import Currency

from .errors import InvalidInput

LARGEST_MINOR = 10**15
_DIGITS_WITHOUT_CURRENCY = 2
_DIGITS = {currency.code: currency.exponent for currency in Currency if currency.exponent is not None}
_DIGITS["XTS"] = _DIGITS_WITHOUT_CURRENCY  # the code for tests
_UNITS = {code: 10**digits for code, digits in [*_DIGITS.items(), (None, _DIGITS_WITHOUT_CURRENCY)]}
_PLAIN = re.compile(r"[0-9]{1,10}(?:\.[0-9]{1,4})?")
_NOISY = re.compile(r"[0-9]{1,10}\.[0-9]{7,20}")  # a float that was written out
_EXACT_AS_FLOAT = 1e10
_MOST_DIGITS = max(_DIGITS.values())
_ONE_MARK_THREE_DIGITS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = re.compile(
    r"(?P<whole>[1-9]\d{0,2}(?P<mark>[.,'\s])(?:\d{2,3}(?P=mark))*\d{3})(?:(?!(?P=mark))[.,](?P<fraction>\d+))?"
)
_DECIMAL_COMMA = re.compile(r"(?P<whole>\d*),(?P<fraction>\d+)")
_NUMBERS = {currency.code: currency.number for currency in Currency}


def parse_currency(text: str | None) -> str | None:
    if text is None or text in _DIGITS:
        return text
    if text.upper() not in _DIGITS:
        raise InvalidInput("currency", f"{text!r} is not an ISO 4217 code such as EUR")
    return text.upper()


def is_currency(code: str) -> bool:
    return code in _DIGITS


def currency_number(currency: str | None) -> int:
    return _NUMBERS[currency] if currency else 0


def minor_digits(currency: str | None) -> int:
    return _DIGITS[currency] if currency else _DIGITS_WITHOUT_CURRENCY


def is_ambiguous(text: str) -> bool:
    return bool(_ONE_MARK_THREE_DIGITS.fullmatch(text))


def decimal_mark(text: str) -> str | None:
    """That of whoever wrote this amount, if it shows."""
    marks = [mark for mark in text if mark in ".,"]
    if not marks or is_ambiguous(text):
        return None
    return marks[-1] if marks.count(marks[-1]) == 1 else ".,".replace(marks[-1], "")


def as_written(text: str, currency: str | None, mark: str | None = None) -> str:
    """An amount from a file, with a point for its decimal mark and no thousands marks. `mark` is the file's."""
    if is_ambiguous(text):
        if mark := mark or ("." if "." in text and _DIGITS.get(currency or "") == 3 else None):
            return text.replace(mark, ".") if mark in text else re.sub(r"[.,]", "", text)
        raise InvalidInput("amount", f"{text!r} may have thousands or decimals. Write amounts like 1234.50")
    match = _GROUPED.fullmatch(text) or _DECIMAL_COMMA.fullmatch(text)
    return f"{re.sub(r'[^0-9]', '', match['whole'])}.{match['fraction'] or 0}" if match else text


def parse_decimal(value: object) -> Decimal:
    # Fifteen digits drop a float's noise (0.1 + 0.2) and nothing that it was meant to hold.
    text = str(value)
    text = f"{float(text):.15g}" if isinstance(value, float) or _NOISY.fullmatch(text) else text
    try:
        amount = Decimal(text)
    except InvalidOperation:
        raise InvalidInput("amount", f"{text!r} is not a number such as 1234.50") from None
    if not amount.is_finite() or amount < 0:
        raise InvalidInput("amount", f"must be zero or more, not {text}")
    if amount >= LARGEST_MINOR:
        raise InvalidInput("amount", "is absurdly large")
    if amount != round(amount, _MOST_DIGITS):
        raise InvalidInput("amount", f"{text} has more decimals than any currency")
    return amount


def parse_amount(value: object, currency: str | None) -> int:
    number = float(value) if type(value) is str and _PLAIN.fullmatch(value) else value
    if type(number) is float and 0 <= number < _EXACT_AS_FLOAT:
        units = _UNITS[currency]
        if (whole := round(number * units)) / units == number:
            return whole
    digits = minor_digits(currency)
    minor = parse_decimal(value).scaleb(digits)
    if minor != minor.to_integral_value():
        raise InvalidInput(
            "amount", f"{value} has more than the {digits} decimals of {currency or 'an unnamed currency'}"
        )
    if minor >= LARGEST_MINOR:
        raise InvalidInput("amount", "is absurdly large")
    return int(minor)


def to_float(minor: int, currency: str | None) -> float:
    return minor / _UNITS[currency]


def to_text(minor: int, currency: str | None) -> str:
    return f"{Decimal(minor).scaleb(-minor_digits(currency)):f}"
