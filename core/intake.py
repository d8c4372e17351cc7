"""The one gate from raw fields, out of a request or a file, to valid events."""

import re
import unicodedata
from functools import lru_cache

from . import biometrics, clock, money
from .cards import SHORTEST_CARD, CardHasher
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
from .fields import (
    CONTROL,
    FURTHEST_AHEAD,
    LONGEST_ID,
    LONGEST_TEXT,
    Fields,
    as_list,
    as_text,
    parse_boolean,
    parse_choice,
    parse_degrees,
    parse_name,
    parse_quantity,
    parse_time,
    parse_word,
    required,
)
from .home import Home
from .identifiers import SHORTEST_IBAN, canonical_email, canonical_ip, canonical_phone, iban_in, is_phone
from .rates import Rates
from .settings import Section, settings

MOST_ATTRIBUTES = 500
MOST_ACCESSES = 100_000
# An event sets the clocks of all that it touches, and nothing there fades until time has caught up with it.
CLOCK_SKEW = 5 * clock.MINUTE
DERIVED_ID_PREFIX = "auto-"

_TYPED = re.compile(r"keys?|key_?(codes?|names?|strokes?|events|log)|typed(_\w+)?|pass(word|code)|pin", re.IGNORECASE)
_BROKEN = re.compile(r"[\ud800-\udfff]")  # half of a character, which JSON can spell
_REMEMBERED = 131_072


class IdentifierSettings(Section, frozen=True):
    phone_country: str | None = None  # of phone numbers that name none


@lru_cache(maxsize=1024)
def _attribute_names(names: tuple[str, ...], cards: CardHasher) -> list[tuple[str, str]]:
    """In order, each as it was given and as it is stored."""
    if any(len(name) > LONGEST_ID or CONTROL.search(name) for name in names):
        raise InvalidInput("attributes", f"must have names of one line and at most {LONGEST_ID} characters")
    return [(name, cards.scrub(name.strip())) for name in sorted(names) if name.strip()]


class Intake:
    """`live` events may come without a time, and are stamped on arrival."""

    def __init__(
        self,
        cards: CardHasher,
        *,
        source: str = DEFAULT_SOURCE,
        live: bool = False,
        phone_country: str | None = None,
        rates: Rates | None = None,
    ) -> None:
        self.cards = cards
        self.live = live
        self.rates = rates or Rates()
        self._source = cards.scrub(source)
        self._phone_country = phone_country
        self._token = lru_cache(_REMEMBERED)(cards.token)
        self._iban_in = lru_cache(_REMEMBERED)(iban_in)

    @classmethod
    def for_home(cls, home: Home, *, source: str = DEFAULT_SOURCE, live: bool = False) -> Intake:
        phone_country = settings(home, "identifiers", IdentifierSettings).phone_country
        return cls(home.cards(), source=source, live=live, phone_country=phone_country, rates=Rates.of(home))

    def valued[Priced: (Payment, StaffSession)](self, event: Priced) -> Priced:
        self.rates.put_value(event)
        return event

    def payment(self, fields: Fields) -> Payment:
        time, stamped = self._time(fields, "time")
        currency, amount = money.parse_currency(as_text(fields.get("currency"))), fields.get("amount")
        if amount is None or amount == "":
            raise InvalidInput("amount", "is required")
        payment = Payment(
            id=self._id(fields, "id") or "",
            source=self._source_of(fields),
            time=time,
            stamped=stamped,
            amount_minor=money.parse_amount(amount, currency),
            currency=currency,
            payer=self._account(fields, "payer", "payer_bank"),
            payee=self._account(fields, "payee", "payee_bank"),
            merchant=self._id(fields, "merchant"),
            type=self._id(fields, "type"),
            customer=self._id(fields, "customer"),
            card=self._credential(fields, "card", "card"),
            category=self._id(fields, "category"),
            message=self._text("message", fields.get("message")),
        )
        self._add_context(payment, fields)
        if payment.payee and ":" not in payment.payee and (bank := self._id(fields, "payee_bank")):
            # No part of an IBAN's identity, but a recall goes there.
            payment.attributes = dict(sorted({**payment.attributes, "payee_bank": bank}.items()))
        if payment.payee and payment.merchant:
            raise InvalidInput("payee", "give a payee or a merchant, not both")
        if not payment.payer and not payment.payee:
            raise InvalidInput("payer", "is required")
        payment.id = payment.id or self._derived_id(payment)
        return self.valued(payment)

    def session(self, fields: Fields) -> Session:
        time, stamped = self._time(fields, "time")
        session = Session(
            id=self._id(fields, "id") or "",
            source=self._source_of(fields),
            time=time,
            stamped=stamped,
            account=required(self._account(fields, "account", "bank"), "account"),
            biometrics=biometrics.derive(fields),
        )
        self._add_context(session, fields)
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
            id=self._id(fields, "id") or "",
            source=self._source_of(fields),
            time=time,
            stamped=stamped,
            employee=required(self._id(fields, "employee"), "employee"),
            department=self._group(fields, "department"),
            role=self._group(fields, "role"),
            minutes=parse_quantity(fields, "minutes"),
            megabytes=parse_quantity(fields, "megabytes"),
            amount_minor=None if as_text(amount) is None else money.parse_amount(amount, currency),
            currency=currency,
            accounts=sorted(set(filter(None, accounts))),
            systems=sorted(set(filter(None, (self._group({"systems": id}, "systems") for id in systems)))),
        )
        session.id = session.id or self._derived_id(session)
        return self.valued(session)

    def link(self, fields: Fields) -> Link | None:
        """None for a placeholder, which links nobody."""
        time, stamped = self._time(fields, "time")
        kind = parse_choice(fields, "kind", CREDENTIAL_KINDS)
        account = required(self._account(fields, "account", "bank"), "account")
        value = self._credential(fields, "value", kind)
        return Link(time=time, stamped=stamped, account=account, kind=kind, value=value) if value else None

    def label(self, fields: Fields) -> Label:
        time, stamped = self._time(fields, "reported_at")
        subject = parse_choice(fields, "subject", ("account", *SUBJECTS))
        return Label(
            time=time,
            stamped=stamped,
            subject=subject,
            id=required(self._account(fields, "id", "bank") if subject == "account" else self._id(fields, "id"), "id"),
            fraud=parse_boolean("fraud", fields.get("fraud")),
            fraud_type=self._text("fraud_type", parse_word(fields, "fraud_type")),
            author=self._id(fields, "author"),
            source=self._source_of(fields),
        )

    def outcome(self, fields: Fields) -> Outcome:
        time, stamped = self._time(fields, "time")
        status, amount = parse_choice(fields, "status", OUTCOMES), fields.get("amount")
        partial = as_text(amount) is not None
        if partial and status not in ("reversed", "refunded"):
            raise InvalidInput("amount", "belongs only to a partial reversal or refund")
        return Outcome(
            time=time,
            stamped=stamped,
            id=required(self._id(fields, "id"), "id"),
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
            account=required(self._account(fields, "account", "account_bank"), "account"),
            customer=self._id(fields, "customer"),
            bank=self._id(fields, "bank"),
            internal=None if internal is None else parse_boolean("internal", internal),
            opened_at=opened_at,
        )

    def list_edit(self, fields: Fields) -> ListEdit:
        kind, expires_at = parse_choice(fields, "kind", LISTED_KINDS), fields.get("expires_at")
        value = self._account(fields, "value", "bank") if kind == "account" else self._credential(fields, "value", kind)
        return ListEdit(
            time=clock.now(),
            stamped=True,
            kind=kind,
            value=required(value, "value"),
            list=parse_choice(fields, "list", ("block", "allow")) if fields.get("list") else None,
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
        if time < 0:
            raise InvalidInput(field, "is before 1970")
        if time > clock.now() + CLOCK_SKEW:
            raise InvalidInput(field, "is more than five minutes in the future. Check the clock and the time zone")
        return time, False

    def _source_of(self, fields: Fields) -> str:
        return self._id(fields, "source") or self._source

    def _id(self, fields: Fields, field: str) -> str | None:
        if (value := fields.get(field)) is None or (name := parse_name(field, value)) is None:
            return None
        return name if len(name) < SHORTEST_CARD else self.cards.scrub(name)

    def _group(self, fields: Fields, field: str) -> str | None:
        """Another spelling of a role would start its employee's baseline afresh."""
        name = self._id(fields, field)
        return name and unicodedata.normalize("NFKC", name).lower()

    def _account(self, fields: Fields, field: str, bank_field: str) -> str | None:
        if (value := fields.get(field)) is None or (number := parse_name(field, value)) is None:
            return None
        if len(number) >= SHORTEST_IBAN and (iban := self._iban_in(number)):
            return iban  # which names its bank itself
        number, bank = number if len(number) < SHORTEST_CARD else self.cards.scrub(number), self._id(fields, bank_field)
        return f"{bank}:{number}" if bank else number

    def _credential(self, fields: Fields, field: str, kind: str) -> str | None:
        if (value := fields.get(field)) is None or (name := parse_name(field, value)) is None:
            return None
        if kind == "card":
            return self._token(name)
        if kind == "phone":
            name = canonical_phone(name, as_text(fields.get("country")) or self._phone_country)
            if name.startswith("+") and is_phone(name):
                return name  # a German number may pass for a Visa card's
        name = name if len(name) < SHORTEST_CARD else self.cards.scrub(name)
        return canonical_ip(name) if kind == "ip" else canonical_email(name) if kind == "email" else name

    def _text(self, field: str, value: object) -> str | None:
        if value is None or (text := as_text(value)) is None:
            return None
        if len(text) > LONGEST_TEXT:
            raise InvalidInput(field, f"is longer than {LONGEST_TEXT} characters")
        if not text.isascii() and _BROKEN.search(text):
            raise InvalidInput(field, "is not valid Unicode")
        return text if len(text) < SHORTEST_CARD else self.cards.scrub(text)

    def _add_context(self, event: Payment | Session, fields: Fields) -> None:
        event.channel, event.country = self._id(fields, "channel"), self._id(fields, "country")
        event.device, event.ip = self._credential(fields, "device", "device"), self._credential(fields, "ip", "ip")
        event.latitude, event.longitude = parse_degrees(fields, "latitude", 90), parse_degrees(fields, "longitude", 180)
        if attributes := fields.get("attributes"):
            if len(attributes) > MOST_ATTRIBUTES:
                raise InvalidInput("attributes", f"are more than {MOST_ATTRIBUTES}")
            names = _attribute_names(tuple(attributes), self.cards)
            event.attributes = {name: text for given, name in names if (text := self._text(name, attributes[given]))}

    @staticmethod
    def _derived_id(event: Base) -> str:
        if event.stamped:
            raise InvalidInput("id", "is required where there is no time, or a retry would count twice")
        return DERIVED_ID_PREFIX + Base.key(event)[-24:]
