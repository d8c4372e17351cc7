"""The one gate from raw fields, out of a request or a file, to valid events."""

import ipaddress
import math
import re
import unicodedata
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import date, datetime
from functools import lru_cache
from typing import Any

from . import biometrics, clock, money
from .cards import CardHasher
from .errors import InvalidInput
from .events import (
    CREDENTIAL_KINDS,
    DEFAULT_SOURCE,
    LISTED_KINDS,
    OUTCOMES,
    SUBJECTS,
    Base,
    Label,
    Link,
    ListEdit,
    Outcome,
    Payment,
    Profile,
    Session,
    StaffSession,
)

LONGEST_ID = 256
LONGEST_TEXT = 4096
MOST_ATTRIBUTES = 500
MOST_ACCESSES = 100_000
FURTHEST_AHEAD = clock.DAY
DERIVED_ID_PREFIX = "auto-"

_PLACEHOLDERS = frozenset(
    ["unknown", "notprovided", "not provided", "n/a", "null", "none", "nan", "-", "0.0.0.0", "::"]
)
_BOOLEANS = dict.fromkeys(["true", "t", "yes", "y", "1"], True) | dict.fromkeys(["false", "f", "no", "n", "0"], False)
_CONTROL = re.compile(r"[\x00-\x1f\ud800-\udfff]")
_TYPED = re.compile(r"keys?|key_?(codes?|names?|strokes?|events|log)|typed(_\w+)?|pass(word|code)|pin", re.IGNORECASE)
_BROKEN = re.compile(r"[\ud800-\udfff]")  # half of a character, which JSON can spell

Fields = Mapping[str, Any]


class Micros(int):
    """A time that its reader has already converted."""


def as_text(value: object) -> str | None:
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
    if re.fullmatch(r"\d{9,10}(\.\d+)?", text):
        return round(float(text) * clock.SECOND)
    try:
        return clock.to_micros(datetime.fromisoformat(text.upper().removesuffix("UTC").strip()))
    except ValueError:
        raise InvalidInput(field, f"{text!r} is not an ISO 8601 time such as 2026-03-04T12:30:00Z") from None


def parse_boolean(field: str, value: object) -> bool:
    answer = _BOOLEANS.get((as_text(value) or "").lower())
    if answer is None:
        raise InvalidInput(field, "is required" if value is None else f"{value!r} is neither true nor false")
    return answer


@lru_cache(maxsize=65_536)
def canonical_ip(text: str) -> str:
    try:
        address = ipaddress.ip_address(text)
        return str(getattr(address, "ipv4_mapped", None) or address)
    except ValueError:
        return text  # banks often send a pseudonym in its place


def _word(fields: Fields, field: str) -> str | None:
    text = as_text(fields.get(field))
    return text and re.sub(r"[ -]", "_", text[:LONGEST_ID].lower())


def _choice(fields: Fields, field: str, choices: tuple[str, ...]) -> str:
    word = _word(fields, field)
    if word is None or word not in choices:
        raise InvalidInput(field, f"must be one of {', '.join(choices)}, not {fields.get(field)!r}")
    return word


def _degrees(fields: Fields, field: str, limit: int) -> float | None:
    text = as_text(fields.get(field))
    if text is None:
        return None
    try:
        if abs(degrees := float(text)) <= limit:
            return degrees
    except ValueError:
        pass
    raise InvalidInput(field, f"{text!r} is not a number from -{limit} to {limit}")


def _quantity(fields: Fields, field: str) -> float | None:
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


def _name(fields: Fields, field: str) -> str | None:
    value = fields.get(field)
    if value is None:
        return None
    if isinstance(value, float) and abs(value) >= 1e15:
        raise InvalidInput(field, "is stored as a rounded number: save the column as text")
    text = as_text(value)
    if text and (len(text) > LONGEST_ID or _CONTROL.search(text)):
        raise InvalidInput(field, f"must be one line of at most {LONGEST_ID} characters")
    return None if text is None or text.lower() in _PLACEHOLDERS else text


def _required(value: str | None, field: str) -> str:
    if value is None:
        raise InvalidInput(field, "is required")
    return value


class Intake:
    """`live` events may come without a time, and are stamped on arrival."""

    def __init__(self, cards: CardHasher, *, source: str = DEFAULT_SOURCE, live: bool = False) -> None:
        self.cards = cards
        self._source = source
        self.live = live

    def payment(self, fields: Fields) -> Payment:
        time, stamped = self._time(fields, "time")
        currency = money.parse_currency(as_text(fields.get("currency")))
        if as_text(fields.get("amount")) is None:
            raise InvalidInput("amount", "is required")
        payment = Payment(
            id=_name(fields, "id") or "",
            source=self._source_of(fields),
            time=time,
            stamped=stamped,
            amount_minor=money.parse_amount(fields["amount"], currency),
            currency=currency,
            payer=self._account(fields, "payer", "payer_bank"),
            payee=self._account(fields, "payee", "payee_bank"),
            merchant=self._id(fields, "merchant"),
            type=self._id(fields, "type"),
            customer=self._id(fields, "customer"),
            card=self._credential(fields, "card", "card"),
            category=self._id(fields, "category"),
            message=self._text("message", fields.get("message")),
            **self._context(fields),
        )
        if payment.payee and payment.merchant:
            raise InvalidInput("payee", "give a payee or a merchant, not both")
        if not payment.payer and not payment.payee:
            raise InvalidInput("payer", "is required")
        payment.id = payment.id or self._derived_id(payment)
        return payment

    def session(self, fields: Fields) -> Session:
        time, stamped = self._time(fields, "time")
        session = Session(
            id=_name(fields, "id") or "",
            source=self._source_of(fields),
            time=time,
            stamped=stamped,
            account=_required(self._account(fields, "account", "bank"), "account"),
            biometrics=biometrics.derive(fields),
            **self._context(fields),
        )
        if typed := next(filter(_TYPED.fullmatch, session.attributes), None):
            raise InvalidInput(typed, "may say which keys were typed, which is never stored. Leave it out")
        session.id = session.id or self._derived_id(session)
        return session

    def staff_session(self, fields: Fields) -> StaffSession:
        time, stamped = self._time(fields, "time")
        currency, amount = money.parse_currency(as_text(fields.get("currency"))), fields.get("amount")
        accounts, systems = (as_list(fields.get(field)) for field in ("accounts", "systems"))
        if len(accounts) + len(systems) > MOST_ACCESSES:
            raise InvalidInput("accounts", f"and systems are more than {MOST_ACCESSES:,}")
        accounts = (self._account({"accounts": id, "bank": fields.get("bank")}, "accounts", "bank") for id in accounts)
        session = StaffSession(
            id=_name(fields, "id") or "",
            source=self._source_of(fields),
            time=time,
            stamped=stamped,
            employee=_required(self._id(fields, "employee"), "employee"),
            department=self._group(fields, "department"),
            role=self._group(fields, "role"),
            minutes=_quantity(fields, "minutes"),
            megabytes=_quantity(fields, "megabytes"),
            amount_minor=None if as_text(amount) is None else money.parse_amount(amount, currency),
            currency=currency,
            accounts=sorted(set(filter(None, accounts))),
            systems=sorted(set(filter(None, (self._group({"systems": id}, "systems") for id in systems)))),
        )
        session.id = session.id or self._derived_id(session)
        return session

    def link(self, fields: Fields) -> Link | None:
        """None for a placeholder, which links nobody."""
        time, stamped = self._time(fields, "time")
        kind = _choice(fields, "kind", CREDENTIAL_KINDS)
        account = _required(self._account(fields, "account", "bank"), "account")
        value = self._credential(fields, "value", kind)
        return Link(time=time, stamped=stamped, account=account, kind=kind, value=value) if value else None

    def label(self, fields: Fields) -> Label:
        time, stamped = self._time(fields, "reported_at")
        subject = _choice(fields, "subject", ("account", *SUBJECTS))
        return Label(
            time=time,
            stamped=stamped,
            subject=subject,
            id=_required(self._account(fields, "id", "bank") if subject == "account" else _name(fields, "id"), "id"),
            fraud=parse_boolean("fraud", fields.get("fraud")),
            fraud_type=self._text("fraud_type", _word(fields, "fraud_type")),
            author=self._id(fields, "author"),
            source=self._source_of(fields),
        )

    def outcome(self, fields: Fields) -> Outcome:
        time, stamped = self._time(fields, "time")
        status, amount = _choice(fields, "status", OUTCOMES), fields.get("amount")
        partial = as_text(amount) is not None
        if partial and status not in ("reversed", "refunded"):
            raise InvalidInput("amount", "belongs only to a partial reversal or refund")
        return Outcome(
            time=time,
            stamped=stamped,
            id=_required(_name(fields, "id"), "id"),
            status=status,
            amount=f"{money.parse_decimal(amount).normalize():f}" if partial else None,
            source=self._source_of(fields),
        )

    def profile(self, fields: Fields) -> Profile:
        opened_at = None if as_text(fields.get("opened_at")) is None else parse_time("opened_at", fields["opened_at"])
        if opened_at is not None and not -2 * clock.CENTURY <= opened_at <= clock.now() + FURTHEST_AHEAD:
            raise InvalidInput("opened_at", "is centuries ago, or more than a day in the future")
        internal = as_text(fields.get("internal"))
        return Profile(
            time=max(opened_at or 0, 0),
            account=_required(self._account(fields, "account", "account_bank"), "account"),
            customer=self._id(fields, "customer"),
            bank=self._id(fields, "bank"),
            internal=None if internal is None else parse_boolean("internal", internal),
            opened_at=opened_at,
        )

    def list_edit(self, fields: Fields) -> ListEdit:
        kind, expires_at = _choice(fields, "kind", LISTED_KINDS), fields.get("expires_at")
        value = self._account(fields, "value", "bank") if kind == "account" else self._credential(fields, "value", kind)
        return ListEdit(
            time=clock.now(),
            stamped=True,
            kind=kind,
            value=_required(value, "value"),
            list=_choice(fields, "list", ("block", "allow")) if fields.get("list") else None,
            expires_at=None if expires_at is None else parse_time("expires_at", expires_at),
            reason=self._text("reason", fields.get("reason")),
            author=self._id(fields, "author"),
        )

    def _time(self, fields: Fields, field: str) -> tuple[int, bool]:
        value = fields.get(field)
        if value is None or value == "":
            if not self.live:
                raise InvalidInput(field, "is required")
            return clock.now(), True
        time = parse_time(field, value)
        if not 0 <= time <= clock.now() + FURTHEST_AHEAD:
            raise InvalidInput(field, "is before 1970, or more than a day in the future")
        return time, False

    def _source_of(self, fields: Fields) -> str:
        return _name(fields, "source") or self._source

    def _id(self, fields: Fields, field: str) -> str | None:
        name = _name(fields, field)
        return name and self.cards.scrub(name)

    def _group(self, fields: Fields, field: str) -> str | None:
        """Another spelling of a role would start its employee's baseline afresh."""
        name = self._id(fields, field)
        return name and unicodedata.normalize("NFKC", name).lower()

    def _account(self, fields: Fields, field: str, bank_field: str) -> str | None:
        number, bank = self._id(fields, field), self._id(fields, bank_field)
        return f"{bank}:{number}" if number and bank else number

    def _credential(self, fields: Fields, field: str, kind: str) -> str | None:
        name = _name(fields, field)
        if name is None:
            return None
        if kind == "card":
            return self.cards.token(name)
        name = self.cards.scrub(name)
        return canonical_ip(name) if kind == "ip" else name.lower() if kind == "email" else name

    def _text(self, field: str, value: object) -> str | None:
        text = as_text(value)
        if text and len(text) > LONGEST_TEXT:
            raise InvalidInput(field, f"is longer than {LONGEST_TEXT} characters")
        if text and _BROKEN.search(text):
            raise InvalidInput(field, "is not valid Unicode")
        return text and self.cards.scrub(text)

    def _context(self, fields: Fields) -> dict[str, Any]:
        attributes: Fields = fields.get("attributes") or {}
        if len(attributes) > MOST_ATTRIBUTES:
            raise InvalidInput("attributes", f"are more than {MOST_ATTRIBUTES}")
        if any(len(name) > LONGEST_ID or _CONTROL.search(name) for name in attributes):
            raise InvalidInput("attributes", f"must have names of one line and at most {LONGEST_ID} characters")
        texts = {self._text("attributes", name): self._text(name, attributes[name]) for name in sorted(attributes)}
        return {
            "channel": self._id(fields, "channel"),
            "device": self._credential(fields, "device", "device"),
            "ip": self._credential(fields, "ip", "ip"),
            "country": self._id(fields, "country"),
            "latitude": _degrees(fields, "latitude", 90),
            "longitude": _degrees(fields, "longitude", 180),
            "attributes": {name: text for name, text in texts.items() if name and text},
        }

    @staticmethod
    def _derived_id(event: Base) -> str:
        if event.stamped:
            raise InvalidInput("id", "is required where there is no time, or a retry would count twice")
        return DERIVED_ID_PREFIX + Base.key(event)[-24:]
