"""Events as the engine sees them: a fixed-width row each, with hashes in place of ids.

What an event has any number of, such as attributes, follows it as 64-bit cells in DETAIL rows.
"""

import math
import re
import struct
import zlib
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any

import numpy as np
import xxhash

from . import biometrics, money
from .addresses import address_number, range_number
from .events import (
    CREDENTIAL_KINDS,
    SUBJECTS,
    VICTIM_FRAUD_TYPES,
    Event,
    Identified,
    Indicator,
    Label,
    Link,
    ListEdit,
    Outcome,
    Payment,
    Profile,
    Session,
    StaffSession,
    id_key,
)
from .jit import kernel
from .tables import Array

OTHER, PAYMENT, LINK, SESSION, PAYMENT_LABEL, ACCOUNT_LABEL, VOID, PROFILE, RESCORE = range(9)
STAFF, SESSION_LABEL, STAFF_LABEL, DETAIL, INDICATOR, LIST_EDIT = range(9, 15)
CASH, ACCOUNT, MERCHANT, CARD, DEVICE, IP, PHONE, EMAIL, ADDRESS = range(9)
NODE_KINDS = ("cash", "account", "merchant", *CREDENTIAL_KINDS)
_EVENT, _EMPLOYEE, _GROUP, _SYSTEM = range(len(NODE_KINDS), len(NODE_KINDS) + 4)
# A row's `flag`. For a profile it says that `time` is when the account was opened, and for a rescore it is a kind.
GENUINE, FRAUD, FRAUD_ON_PAYER = range(3)
# A detail row's `flag`. Each of NAMED's cells is a 32-bit name above a 32-bit value, and the others are keys.
NAMED, ACCOUNTS, SYSTEMS = range(3)
MINUTES, MEGABYTES = 1, 2  # the names of a staff session's numbers
IS_NUMBER = 1  # the lowest bit of an attribute's name

ROW = np.dtype(
    [
        ("seq", "i8"),
        ("time", "i8"),
        ("rank", "u1"),
        ("kind", "u1"),
        ("flag", "u1"),
        ("payee_kind", "u1"),  # for a link, the credential is the payee
        ("key", "u8"),  # of the payment or session that the event is, or is about
        ("payer", "u8"),  # or the employee
        ("payee", "u8"),  # or the employee's department
        ("card", "u8"),  # or the employee's role
        ("device", "u8"),
        ("ip", "u8"),
        ("address", "u8"),  # or how many accounts the employee opened
        ("amount", "f8"),
        ("latitude", "f4"),
        ("longitude", "f4"),
        ("currency", "u2"),
        ("type", "u2"),
        ("channel", "u2"),
        ("category", "u2"),
        ("country", "u2"),
    ],
    align=True,
)
_CELLS = ("key", "payer", "payee", "card", "device", "ip", "address")
_BLANK = dict.fromkeys(ROW.names or (), 0)
_pack_row = struct.Struct("=qq4B4x7Qd2f5H6x").pack  # ROW's fields, in their order
_ZEROS = [0] * (len(_BLANK) - list(_BLANK).index(_CELLS[0]))  # a detail row, from its first cell on
_pack_single, _unpack_bits = struct.Struct("<f").pack, struct.Struct("<I").unpack
_LABEL_KINDS = {Payment: PAYMENT_LABEL, Session: SESSION_LABEL, StaffSession: STAFF_LABEL}
SUBJECT_OF_KIND = {PAYMENT: "transaction", SESSION: "session", STAFF: "staff_session"}
_MATCHED_KINDS = {name: NODE_KINDS.index(name) for name in ("ip", "device", "phone", "email")}
_MATCHED_KINDS |= {"cidr": IP, "iban": ACCOUNT, "wallet": ACCOUNT, "account": ACCOUNT}
_FOR_EVER = 2**62
_STRETCH = 16_384
CURRENCY_NUMBERS = 1000
# Longer whole numbers, and those with a leading zero, are ids.
_NUMBER = re.compile(r"[-+]?(?:(?:0|[1-9]\d{0,6})|\d{0,15}\.\d+(?:[eE][-+]?\d)?)")

Fields = dict[str, Any]


def entity_key(kind: int, id: str | None) -> int:
    """Zero stands for nobody. The kind seeds the hash, which gives each kind its own name space."""
    return xxhash.xxh3_64_intdigest(id.encode(), kind) or 1 if id else 0


def event_key(kind: type[Identified], source: str, id: str) -> int:
    return entity_key(_EVENT, id_key(kind, source, id))


@lru_cache(maxsize=4096)
def column_code(name: str) -> int:
    return (zlib.crc32(name.encode()) | 2) & ~IS_NUMBER


@lru_cache(maxsize=4096)
def word_code(text: str | None) -> int:
    return zlib.crc32(text.lower().encode()) % 65_535 + 1 if text else 0


def _number_cell(name: int, value: float) -> int:
    return name << 32 | _unpack_bits(_pack_single(value))[0]


@lru_cache(maxsize=65_536)
def _attribute_cell(name: str, text: str) -> int:
    if _NUMBER.fullmatch(text):
        return _number_cell(column_code(name) | IS_NUMBER, float(text))
    return column_code(name) << 32 | zlib.crc32(text.encode())


def _act(seq: int, event: Payment | Session) -> bytes:
    """Nearly all events are these, so their rows are packed directly."""
    if isinstance(event, Payment):
        kind, payer, payee, card = PAYMENT, event.payer, event.merchant or event.payee, event.card
        payee_kind = MERCHANT if event.merchant else ACCOUNT if payee else CASH
        amount, currency = _money(event)
        type_code, category = word_code(event.type), word_code(event.category)
    else:
        kind, payer, payee, card = SESSION, event.account, None, None
        payee_kind = amount = currency = type_code = category = 0
    device, ip, placed = event.device, event.ip, event.latitude is not None and event.longitude is not None
    return _pack_row(
        seq,
        event.time,
        event.rank,
        kind,
        0,
        payee_kind,
        event_key(type(event), event.source, event.id),
        entity_key(ACCOUNT, payer),
        entity_key(payee_kind, payee),
        entity_key(CARD, card) if card else 0,
        entity_key(DEVICE, device) if device else 0,
        entity_key(IP, ip) if ip else 0,
        address_number(ip),
        amount,
        event.latitude if placed else math.nan,
        event.longitude if placed else math.nan,
        currency,
        type_code,
        word_code(event.channel),
        category,
        word_code(event.country),
    )


def _money(event: Payment | StaffSession) -> tuple[float, int]:
    if event.base_minor is not None:
        return money.to_float(event.base_minor, event.base_currency), money.currency_number(event.base_currency)
    if event.unrated:  # which must not become the commonest currency either
        return math.nan if event.amount_minor else 0.0, 0
    amount = math.nan if event.amount_minor is None else money.to_float(event.amount_minor, event.currency)
    return amount, money.currency_number(event.currency)


def _staff(event: StaffSession) -> Fields:
    amount, currency = _money(event)
    return {
        "kind": STAFF,
        "key": event_key(StaffSession, event.source, event.id),
        "payer": entity_key(_EMPLOYEE, event.employee),
        "payee": entity_key(_GROUP, f"{event.department}"),
        "card": entity_key(_GROUP, f"{event.department}\n{event.role}"),
        "address": len(event.accounts),
        "amount": amount,
        "currency": currency,
    }


def _link(event: Link) -> Fields:
    kind = NODE_KINDS.index(event.kind)
    ends = {"payer": entity_key(ACCOUNT, event.account), "payee": entity_key(kind, event.value)}
    return ends | {"kind": LINK, "payee_kind": kind, "address": address_number(event.value) if kind == IP else 0}


def _label(event: Label) -> Fields:
    flag = GENUINE if not event.fraud else FRAUD_ON_PAYER if event.fraud_type in VICTIM_FRAUD_TYPES else FRAUD
    if kind := SUBJECTS.get(event.subject):
        return {"kind": _LABEL_KINDS[kind], "flag": flag, "key": event_key(kind, event.source, event.id)}
    return {"kind": ACCOUNT_LABEL, "flag": flag, "payer": entity_key(ACCOUNT, event.id)}


def _verdict_on(id: str, key: int, weight: float, seen: int, since: int | None, until: int | None) -> Fields:
    """An indicator or list entry. Its times are in the cells that other rows have for credentials."""
    times = {"card": max(seen, 0), "device": max(since or 0, 0), "ip": _FOR_EVER if until is None else max(until, 0)}
    return times | {"key": entity_key(_EVENT, id), "payer": key, "amount": weight}


def _indicator(event: Indicator) -> Fields:
    if (kind := _MATCHED_KINDS.get(event.kind)) is None:
        return {}
    weight, seen = event.severity * event.confidence / 100 * (not event.revoked), event.seen_at or event.time
    fields = _verdict_on(event.id, entity_key(kind, event.value), weight, seen, event.valid_from, event.valid_until)
    if event.kind == "cidr":
        fields["address"], free = range_number(event.value)
        fields["type"] = free + 1
    return fields | {"kind": INDICATOR}


def _list_edit(event: ListEdit) -> Fields:
    id, key = f"{event.kind}\n{event.value}", entity_key(NODE_KINDS.index(event.kind), event.value)
    return _verdict_on(id, key, -(event.list == "allow"), event.time, None, event.expires_at) | {"kind": LIST_EDIT}


_FIELDS: dict[type, Callable[[Any], Fields]] = {
    StaffSession: _staff,
    Link: _link,
    Indicator: _indicator,
    ListEdit: _list_edit,
    Label: _label,
    Outcome: lambda event: {"kind": VOID, "key": event_key(Payment, event.source, event.id)} if event.voids else {},
    Profile: lambda event: {
        "kind": PROFILE,
        "payer": entity_key(ACCOUNT, event.account),
        "flag": event.opened_at is not None,
    },
}


def _cells(event: Event) -> Iterable[tuple[int, list[int]]]:
    if isinstance(event, Payment):
        return [(NAMED, list(map(_attribute_cell, event.attributes, event.attributes.values(), strict=True)))]
    if isinstance(event, Session):
        first = (
            (biometrics.MEASURES[name] * biometrics.WIDTH + 1, values) for name, values in event.biometrics.items()
        )
        return [(NAMED, [_number_cell(*cell) for slot, values in first for cell in enumerate(values, slot)])]
    if isinstance(event, StaffSession):
        numbers = (MINUTES, event.minutes), (MEGABYTES, event.megabytes)
        return [
            (NAMED, [_number_cell(name, value) for name, value in numbers if value is not None]),
            (ACCOUNTS, [entity_key(ACCOUNT, account) for account in event.accounts]),
            (SYSTEMS, [entity_key(_SYSTEM, system) for system in event.systems]),
        ]
    return ()


def _other(seq: int, event: Event) -> bytes:
    blank, fields = _BLANK | {"seq": seq, "time": event.time, "rank": event.rank}, _FIELDS.get(type(event))
    return _pack_row(*(blank | fields(event) if fields else blank).values())


def to_rows(events: Iterable[tuple[int, Event]]) -> Array:
    packed, width = bytearray(), len(_CELLS)
    for seq, event in events:
        if type(event) is Payment and not event.attributes:
            packed += _act(seq, event)
            continue
        packed += _act(seq, event) if isinstance(event, (Payment, Session)) else _other(seq, event)
        for flag, cells in _cells(event):
            for start in range(0, len(cells), width):
                rest = (cells[start : start + width] + _ZEROS)[: len(_ZEROS)]
                packed += _pack_row(seq, event.time, event.rank, DETAIL, flag, 0, *rest)
    return np.frombuffer(packed, ROW)


def heads(rows: Array) -> Array:
    """Where each event's own row is."""
    return np.flatnonzero(rows["kind"] != DETAIL)


def events_at(rows: Array, chosen: Array) -> Array:
    """The rows of the events that a mask, with one place for each event, chooses."""
    return rows[chosen if len(chosen) == len(rows) else chosen[np.cumsum(rows["kind"] != DETAIL) - 1]]


def in_stretches(rows: Array) -> list[Array]:
    """Of whole events. State reserves room for the worst case, so a long history goes in by parts."""
    return [rows] if len(rows) <= _STRETCH else np.split(rows, heads(rows)[_STRETCH::_STRETCH])


def cells_of(rows: Array, kind: int, flag: int) -> tuple[Array, Array]:
    """The cells of events of one kind, after each one's owner: its place among those events."""
    kinds = rows["kind"]
    details = np.flatnonzero((kinds == DETAIL) & (rows["flag"] == flag))
    details = details[kinds[kinds != DETAIL][np.cumsum(kinds != DETAIL)[details] - 1] == kind]
    cells = np.column_stack([rows[name][details] for name in _CELLS])
    return np.repeat(np.cumsum(kinds == kind)[details] - 1, (cells != 0).sum(axis=1)), cells[cells != 0]


def split_cells(cells: Array) -> tuple[Array, Array]:
    """Named cells' names, and their values as numbers."""
    return (cells >> np.uint64(32)).astype(np.int64), cells.astype(np.uint32).view(np.float32)


def in_replay_order(rows: Array, rebuilt_through: int) -> Array:
    """Events up to the last rebuild go by time, and later ones as they arrived."""
    late = rows["seq"] > rebuilt_through
    return rows[np.lexsort((rows["seq"], rows["rank"] * ~late, rows["time"] * ~late, late))]


@kernel
def blank_foreign_amounts(rows: Array, seen: Array, count: bool) -> None:
    """Amounts outside the commonest currency so far become missing: bare numbers would mislead the models.

    `seen` counts payments by currency number, and its first cell names the commonest.
    """
    for at in range(len(rows)):
        currency = rows[at].currency
        if currency != 0:
            if count and rows[at].kind == PAYMENT:
                seen[currency] += 1
                if seen[0] == 0 or seen[currency] > seen[seen[0]]:
                    seen[0] = currency
            if seen[0] != 0 and currency != seen[0]:
                rows[at].amount = np.nan
