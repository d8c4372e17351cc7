"""Events as the engine sees them: one fixed-width row each, with hashes in place of ids."""

import zlib
from collections.abc import Iterable
from functools import lru_cache

import numpy as np
import xxhash

from . import money
from .events import (
    CREDENTIAL_KINDS,
    VICTIM_FRAUD_TYPES,
    Event,
    Label,
    Link,
    Outcome,
    Payment,
    Profile,
    Rescore,
    Session,
    id_key,
)
from .jit import kernel
from .tables import Array

OTHER, PAYMENT, LINK, SESSION, PAYMENT_LABEL, ACCOUNT_LABEL, VOID, PROFILE, RESCORE = range(9)
CASH, ACCOUNT, MERCHANT, CARD, DEVICE, IP, PHONE, EMAIL, ADDRESS = range(9)
NODE_KINDS = ("cash", "account", "merchant", *CREDENTIAL_KINDS)
# A row's `flag`. For a profile it says that `time` is when the account was opened.
GENUINE, FRAUD, FRAUD_ON_PAYER = range(3)

ROW = np.dtype(
    [
        ("seq", "i8"),
        ("time", "i8"),
        ("rank", "u1"),
        ("kind", "u1"),
        ("flag", "u1"),
        ("payee_kind", "u1"),  # for a link, the credential is the payee
        ("key", "u8"),  # of the payment that the event is, or is about
        ("payer", "u8"),
        ("payee", "u8"),
        ("card", "u8"),
        ("device", "u8"),
        ("ip", "u8"),
        ("amount", "f8"),
        ("currency", "u2"),
        ("type", "u2"),
        ("channel", "u2"),
        ("category", "u2"),
        ("country", "u2"),
    ],
    align=True,
)
_NO_PAYMENT_DETAIL = (0.0, 0, 0, 0, 0, 0)


def entity_key(kind: int, id: str | None) -> int:
    """Zero stands for nobody. The kind seeds the hash, which gives each kind its own name space."""
    return xxhash.xxh3_64_intdigest(id.encode(), kind) or 1 if id else 0


def payment_key(source: str, id: str) -> int:
    return entity_key(len(NODE_KINDS), id_key(Payment, source, id))


@lru_cache(maxsize=4096)
def _code(text: str | None) -> int:
    return zlib.crc32(text.lower().encode()) % 65_535 + 1 if text else 0


def _row(seq: int, event: Event) -> tuple[float, ...]:
    kind = flag = payee_kind = key = payer = payee = card = device = ip = 0
    detail = _NO_PAYMENT_DETAIL
    if isinstance(event, Payment):
        kind, key, payer = PAYMENT, payment_key(event.source, event.id), entity_key(ACCOUNT, event.payer)
        payee_kind = MERCHANT if event.merchant else ACCOUNT if event.payee else CASH
        payee, card = entity_key(payee_kind, event.merchant or event.payee), entity_key(CARD, event.card)
        amount, currency = money.to_float(event.amount_minor, event.currency), money.currency_number(event.currency)
        detail = amount, currency, _code(event.type), _code(event.channel), _code(event.category), _code(event.country)
    elif isinstance(event, Session):
        kind, payer = SESSION, entity_key(ACCOUNT, event.account)
    elif isinstance(event, Link):
        kind, payer, payee_kind = LINK, entity_key(ACCOUNT, event.account), NODE_KINDS.index(event.kind)
        payee = entity_key(payee_kind, event.value)
    elif isinstance(event, Label):
        flag = GENUINE if not event.fraud else FRAUD_ON_PAYER if event.fraud_type in VICTIM_FRAUD_TYPES else FRAUD
        if event.subject == "account":
            kind, payer = ACCOUNT_LABEL, entity_key(ACCOUNT, event.id)
        else:
            kind, key = PAYMENT_LABEL, payment_key(event.source, event.id)
    elif isinstance(event, Outcome) and event.voids:
        kind, key = VOID, payment_key(event.source, event.id)
    elif isinstance(event, Profile):
        kind, payer, flag = PROFILE, entity_key(ACCOUNT, event.account), event.opened_at is not None
    elif isinstance(event, Rescore):
        kind, key = RESCORE, payment_key(event.source, event.id)
    if isinstance(event, Payment | Session):
        device, ip = entity_key(DEVICE, event.device), entity_key(IP, event.ip)
    return seq, event.time, event.rank, kind, flag, payee_kind, key, payer, payee, card, device, ip, *detail


def to_rows(events: Iterable[tuple[int, Event]]) -> Array:
    return np.fromiter((_row(seq, event) for seq, event in events), ROW)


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
            if count:
                seen[currency] += 1
                if seen[0] == 0 or seen[currency] > seen[seen[0]]:
                    seen[0] = currency
            if seen[0] != 0 and currency != seen[0]:
                rows[at].amount = np.nan
