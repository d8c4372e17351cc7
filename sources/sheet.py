"""Turns the rows of one table into events."""

import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal, InvalidOperation
from functools import partial

from ..core import clock, money
from ..core.errors import InvalidInput, RingfenceError
from ..core.events import Event, Label, Payment, Session, StaffSession
from ..core.fields import Micros, as_text, parse_boolean
from ..core.intake import DERIVED_ID_PREFIX, Intake
from .access_log import into_sessions
from .amounts import Amounts
from .columns import CONTACTS, PAYMENT_TABLES, Layout, layout_of
from .dates import Column, Dates, with_date
from .mapping import Mapping
from .tables import Row, Sheet

_SAMPLE = 100
_TIMES, _AMOUNTS = ("time", "reported_at", "opened_at"), ("amount", "debit", "credit", "rate", "per_base")
_DECIMAL_COMMA = re.compile(r"-?\d+,\d+")
_RATE_BOUNDS = Decimal("1e-12"), Decimal("1e12")
_STATUSES = {
    word: status
    for status, words in {
        "settled": "completed complete success successful succeeded approved accepted booked posted paid accc acsc",
        "declined": "rejected failed denied cancelled canceled rjct canc",
        "": "pending authorised authorized processing acsp accp actc acwc acwp acfc patc pdng rcvd",  # no outcome yet
    }.items()
    for word in words.split()
}
_INCOMING = dict.fromkeys(["in", "credit", "cr", "c", "crdt", "+"], True)
_INCOMING |= dict.fromkeys(["out", "debit", "dr", "d", "dbit", "-"], False)


class SheetReader:
    def __init__(self, sheet: Sheet, intake: Intake, mapping: Mapping, label_delay: int) -> None:
        self.sheet, self._intake, self._mapping, self._label_delay = sheet, intake, mapping, label_delay
        self.eventless = 0  # good rows that say nothing: a placeholder, or a status that is still open
        self._twins, self._banks_named = Counter[str](), False
        self._today = clock.now() // clock.DAY * clock.DAY
        rows = (row for _, row in sheet.rows() if isinstance(row, dict))
        self._sample = list(itertools.islice(rows, _SAMPLE))
        if self._sample:
            self._adopt(layout_of(sheet, self._sample, mapping, needs_time=not intake.live))
        else:
            self._adopt(Layout("transactions", (), (), mapping))

    @property
    def names_banks(self) -> bool:
        fields = ("payer_bank", "payee_bank") if self.layout.table == "transactions" else ("bank",)
        return self.layout.table in PAYMENT_TABLES and any(map(self.layout.has, fields))

    def events(self, reject: Callable[[int, InvalidInput], None], *, banks_named: bool) -> Iterator[tuple[int, Event]]:
        """`banks_named` says that banks are part of accounts' identities."""
        self._banks_named, has, lines = banks_named, self.layout.has, self._lines(reject)
        by_access = (has("account") or has("system")) and not (has("accounts") or has("systems"))
        if self.layout.table == "staff" and by_access:
            sessions = into_sessions((line, event) for line, event in lines if isinstance(event, StaffSession))
            return ((line, self._intake.valued(session)) for line, session in sessions)
        return lines

    def _adopt(self, layout: Layout) -> None:
        def column(field: str) -> tuple[str, str, Column, Mapping]:
            name = layout.columns.get("date" if field == "time" and layout.has("date") else field, field)
            return (self.sheet.place, name, partial(self._column, field), self._mapping)

        self.layout, self._has_date = layout, layout.has("date")
        times = [field for field in _TIMES if layout.has(field) or (field == "time" and self._has_date)]
        self._dates = {field: Dates(*column(field)) for field in times}
        self._amounts = {field: Amounts(*column(field)) for field in _AMOUNTS if layout.has(field)}
        self._contacts = [field for field in CONTACTS if layout.has(field)]
        self._is_placed = layout.has("latitude") or layout.has("longitude")

    def _column(self, field: str) -> Iterator[tuple[int, str]]:
        for line, raw in self.sheet.rows():
            if isinstance(raw, dict):
                row = self.layout.fields_of(raw)
                value = with_date(row.get("date"), row.get(field)) if field == "time" else row.get(field)
                if text := as_text(value):
                    yield line, text

    def _lines(self, reject: Callable[[int, InvalidInput], None]) -> Iterator[tuple[int, Event]]:
        convert: Callable[[Row], Sequence[Event] | None] = getattr(self, f"_{self.layout.table}")
        for line, raw in self.sheet.rows():
            try:
                if isinstance(raw, InvalidInput):
                    raise raw
                if not raw.keys() <= self.layout.names:  # in JSON, a field may first come late
                    self._adopt(Layout(self.layout.table, (*self.layout.names, *raw), self._sample, self._mapping))
                events = convert(self._plain(self.layout.fields_of(raw)))
            except InvalidInput as error:
                reject(line, error)
                continue
            if events is None:
                self.eventless += 1
                continue
            for event in events:
                yield line, event

    def _plain(self, row: Row) -> Row:
        if self._has_date:
            row["time"] = with_date(row.get("date"), row.get("time"))
        for field, dates in self._dates.items():
            row[field] = dates.read(row.get(field))
        for field, amounts in self._amounts.items():
            amounts.settle(row, field)
        if self._is_placed:
            for field in ("latitude", "longitude"):
                if type(value := row.get(field)) is str:
                    row[field] = value.replace(",", ".")
        if attributes := row.get("attributes"):
            for name, value in attributes.items():
                if type(value) is str and "," in value and _DECIMAL_COMMA.fullmatch(value) and self._has_decimal_commas:
                    attributes[name] = value.replace(",", ".")
        return row

    @property
    def _has_decimal_commas(self) -> bool:
        return next((amounts.decimal_mark for amounts in self._amounts.values()), self._mapping.decimal) == ","

    def _transactions(self, row: Row) -> list[Event]:
        payment = self._intake.payment(row)
        if payment.id.startswith(DERIVED_ID_PREFIX):
            self._tell_twins_apart(payment, row)
        events: list[Event] = [payment]
        if row.get("status") is not None:
            about = {"id": payment.id, "source": payment.source, "time": row.get("time"), "status": row["status"]}
            events += (as_text(row["status"]) and self._outcomes(about)) or ()
        if "fraud" in row and as_text(row["fraud"]):
            events += self._own_label(payment, row)
        for field in self._contacts:
            role, kind = CONTACTS[field]
            link = {"time": row.get("time"), "account": getattr(payment, role), "kind": kind, "value": row.get(field)}
            events += (link["account"] and self._links(link)) or ()
        return events

    def _own_label(self, payment: Payment, row: Row) -> list[Label]:
        """It was not known when the payment was made. A payment with no label counts as genuine anyway."""
        if not parse_boolean("fraud", row["fraud"]):
            return []
        due = max(min(payment.time + self._label_delay, self._today), payment.time)
        about = {"subject": "transaction", "id": payment.id, "source": payment.source}
        return [self._intake.label(row | about | {"reported_at": row.get("reported_at") or Micros(due)})]

    def _movement(self, row: Row) -> tuple[bool, str]:
        """Whether the money came in, and how much."""
        amount = as_text(row.get("amount")) or ""
        if not self.layout.has("amount"):
            debit, credit = (as_text(row.get(field)) or "" for field in ("debit", "credit"))
            if debit.strip("0.") and credit.strip("0."):
                raise InvalidInput("credit", "stands beside a debit in the same row")
            return (True, credit) if credit.strip("0.") else (False, debit.removeprefix("-") or credit)
        if self.layout.has("direction"):
            if (incoming := _INCOMING.get((as_text(row.get("direction")) or "").lower())) is None:
                raise InvalidInput("direction", f"{row.get('direction')!r} is neither in nor out: give it [values]")
            return incoming, amount if incoming else amount.removeprefix("-")
        if not self._amounts["amount"].has_negatives:
            raise RingfenceError(
                f"{self.sheet.place}: no amount is negative, so nothing says which way the money went. "
                "Add --map direction=COLUMN, or --set direction=out"
            )
        return not amount.startswith("-"), amount.removeprefix("-")

    def _statements(self, row: Row) -> list[Event]:
        incoming, row["amount"] = self._movement(row)
        own, other = ("payee", "payer") if incoming else ("payer", "payee")
        row |= {own: row.get("account"), f"{own}_bank": row.get("bank")}
        row |= {other: row.get("counterparty"), f"{other}_bank": row.get("counterparty_bank")}
        return self._transactions(row)

    def _sessions(self, row: Row) -> list[Event]:
        if (session := self._intake.session(row)).id.startswith(DERIVED_ID_PREFIX):
            self._tell_twins_apart(session, row)
        return [session]

    def _tell_twins_apart(self, event: Payment | Session, row: Row) -> None:
        """Rows alike in every field are still so many payments."""
        if event.id != row.get("id"):
            self._twins[event.id] += 1
            event.id += f"-{self._twins[event.id]}" if self._twins[event.id] > 1 else ""

    def _banked(self, row: Row) -> Row:
        return row if self._banks_named or "bank" not in row else row | {"bank": None}

    def _staff(self, row: Row) -> list[Event]:
        single = {"id": row.get("session"), "accounts": [row.get("account")], "systems": [row.get("system")]}
        return [self._intake.staff_session(single | self._banked(row))]

    def _links(self, row: Row) -> list[Event] | None:
        return [link] if (link := self._intake.link(self._banked(row))) else None

    def _accounts(self, row: Row) -> list[Event]:
        return [self._intake.profile(row | {"account_bank": self._banked(row).get("bank")})]

    def _labels(self, row: Row) -> list[Event]:
        return [self._intake.label(self._banked(row))]

    def _outcomes(self, row: Row) -> list[Event] | None:
        word = (as_text(row.get("status")) or "").lower()
        if _STATUSES.get(word) == "":
            return None
        return [self._intake.outcome(row | {"status": _STATUSES.get(word, word)})]

    def _rates(self, row: Row) -> list[Event]:
        """A rate is no event: it goes to the intake, which values payments by it."""
        field = "rate" if self.layout.has("rate") else "per_base"
        currency, base = (money.parse_currency(as_text(row.get(name))) for name in ("currency", "base"))
        if currency is None or row.get("time") is None:
            raise InvalidInput("date" if currency else "currency", "is required")
        try:
            if not _RATE_BOUNDS[0] < (rate := Decimal(str(row.get(field)))) < _RATE_BOUNDS[1]:
                raise InvalidOperation
        except InvalidOperation:
            raise InvalidInput(field, f"{row.get(field)!r} is not a number above zero") from None
        self._intake.rates.add(base, currency, int(row["time"]), rate if field == "rate" else 1 / rate)
        return []
