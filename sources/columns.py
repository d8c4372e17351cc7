"""The tables, the names that their columns usually have, and which column of a file holds which field."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from ..core import biometrics, money
from ..core.cards import masked
from ..core.errors import InvalidInput, RingfenceError
from ..core.fields import BOOLEANS, as_text
from .mapping import Mapping
from .tables import Row, Shape, Sheet, squashed


def _joined(starts: str, ends: str) -> str:
    return " ".join(start + end for start in starts.split() for end in ends.split(" "))


_PAYMENT = "transaction trans tran txn trx tx payment transfer purchase"
_PAYER = "payer debtor sender originator origin orig remitter from src"
_PAYEE = "payee creditor receiver recipient beneficiary bene destination dest to dst"
_ACCOUNT = "account acct accountid accountnumber accountno iban"
_ID = _joined(_PAYMENT, "id ref reference number no")
_INSTANT = "timestamp datetime ts createdat eventtime unixtime"
_USUAL_NAMES = {
    "time": f"{_INSTANT} {_joined(f'{_PAYMENT} booking login', 'time timestamp datetime')} transdatetranstime",
    "date": _joined(f"{_PAYMENT} booking posting", "date"),
    "amount": f"amt baseamt amountpaid purchasevalue {_joined(_PAYMENT, 'amount amt')}",
    "currency": f"ccy curr currencycode {_joined(_PAYMENT, 'currency')}",
    "payer": f"{_joined(_PAYER, f' id {_ACCOUNT}')} {_joined('source debit', _ACCOUNT)} nameorig",
    "payee": f"{_joined(_PAYEE, f' id {_ACCOUNT}')} {_joined('target credit', _ACCOUNT)} namedest",
    "payer_bank": _joined(_PAYER, "bank bankid bankcode bic"),
    "payee_bank": _joined(_PAYEE, "bank bankid bankcode bic"),
    "merchant": "merchantid terminalid",
    "account": _ACCOUNT,
    "counterparty": _joined("counterparty", f"id {_ACCOUNT}"),
    "debit": "debitamount withdrawal paidout moneyout",
    "credit": "creditamount deposit paidin moneyin",
    "direction": "debitcredit creditdebit drcr cdtdbtind",
    "customer": "customerid clientid userid",
    "employee": "employeeid staffid",
    "card": "pan cardnumber cardno cardid ccnum",
    "device": "deviceid devicefingerprint",
    "ip": "ipaddress ipaddr clientip",
    "country": "countrycode",
    "latitude": "lat",
    "longitude": "lon lng long",
    "type": _joined(_PAYMENT, "type") + " paymentformat",
    "status": _joined(_PAYMENT, "status"),
    "category": "mcc merchantcategory",
    "message": "description memo narrative remittanceinformation",
    "payer_phone": "phone phonenumber mobile",
    "payer_email": "email emailaddress",
    "fraud": "isfraud isfraudulent fraudulent fraudflag fraudlabel txfraud issar islaundering",
    "rate": "exchangerate fxrate",
    "base": "basecurrency",
}
# These stand for a field only where a table needs it, and nothing above is there.
_LAST_RESORTS = {
    "payer": f"{_ACCOUNT} customer customerid userid clientid source",
    "payee": "target",
    "amount": "value",
    "reported_at": f"time date {_INSTANT} reportdate",
}
_MAYBE_LABELS = ("label", "class", "target")
_MUST_BE_SURE = ("id", "currency", "fraud", "payer_bank", "payee_bank")
_WITH_CURRENCY = re.compile(r"amount_?[(\[_]([a-z]{3})[)\]]?")
_CONTEXT = "id time date source channel device ip country latitude longitude attributes"
_OF_PAYMENTS = f"{_CONTEXT} currency type status customer card category message fraud fraud_type reported_at"
CONTACTS = {f"{role}_{kind}": (role, kind) for role in ("payer", "payee") for kind in ("phone", "email")}


@dataclass(frozen=True)
class Table:
    required: tuple[str, ...]  # "a|b" asks for either
    optional: str
    usual_ids: str = _ID

    @cached_property
    def fields(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*"|".join(self.required).split("|"), *self.optional.split()]))

    def usual_names(self, field: str) -> list[str]:
        return (self.usual_ids if field == "id" else _USUAL_NAMES.get(field, "")).split()


TABLES = {
    "transactions": Table(
        ("time|date", "payer", "amount", "payee|merchant"), f"{_OF_PAYMENTS} payer_bank payee_bank {' '.join(CONTACTS)}"
    ),
    "statements": Table(
        ("time|date", "account", "amount|debit", "counterparty|direction|debit"),
        f"{_OF_PAYMENTS} credit bank counterparty_bank",
    ),
    "staff": Table(
        ("time|date", "employee"),
        "id source department role minutes megabytes amount currency accounts systems bank session account system",
        "sessionid",
    ),
    "labels": Table(("reported_at", "subject", "id", "fraud"), "fraud_type author source bank"),
    "links": Table(("time|date", "account", "kind", "value"), "bank country"),
    "outcomes": Table(("time|date", "id", "status"), "amount source"),
    "rates": Table(("time|date", "currency", "rate|per_base"), "base"),
    "sessions": Table(("time|date", "account"), f"{_CONTEXT} bank {' '.join(biometrics.FIELDS)}", "sessionid"),
    "accounts": Table(("account",), "customer bank internal opened_at"),
}
PAYMENT_TABLES = ("transactions", "statements")


def table_named(title: str) -> str | None:
    return next((table for table in TABLES if title.lower().startswith(table)), None)


def shape_for(mapping: Mapping) -> Shape:
    """Also checks that the mapping speaks of fields that exist."""
    for name in (*mapping.columns, *mapping.constants, *mapping.values):
        table, _, field = name.rpartition(".")
        if not any(field in TABLES[of].fields for of in TABLES if table in ("", of)):
            fields = TABLES.get(table, TABLES["transactions"]).fields
            raise InvalidInput(name, f"is no field. Write FIELD=COLUMN, with a field such as {', '.join(fields)}")
    known = {name for table in TABLES.values() for field in table.fields for name in (field, *table.usual_names(field))}
    skip = re.compile(mapping.skip) if mapping.skip else None
    return Shape(frozenset(map(squashed, (*known, *mapping.columns.values()))), mapping.header, skip)


def for_table[Value](table: str, entries: dict[str, Value]) -> dict[str, Value]:
    fields = TABLES[table].fields
    scoped = {name.removeprefix(f"{table}."): value for name, value in entries.items() if "." in name}
    return {field: value for field, value in (entries | scoped).items() if field in fields}


class Layout:
    """How the rows of a file become rows of a table."""

    def __init__(self, table: str, names: Iterable[str], sample: Sequence[Row], mapping: Mapping) -> None:
        self.table, self.names = table, dict.fromkeys(names).keys()
        self.columns: dict[str, str] = {}  # by field
        self.doubts: list[str] = []
        ignored = set(map(squashed, mapping.ignore))
        self._free = [name for name in self.names if name and squashed(name) not in ignored]
        self._given = for_table(table, mapping.constants)
        self._find_columns(for_table(table, mapping.columns), sample)
        self._constants = {field: value for field, value in self._given.items() if field not in self.columns}
        self._values = {
            field: {word.strip().lower(): meant for word, meant in words.items()}
            for field, words in for_table(table, mapping.values).items()
        }
        self._extras = self._free if "attributes" in TABLES[table].fields else []
        self._is_as_it_should_be = self.columns == {name: name for name in self.names}

    def has(self, field: str) -> bool:
        return field in self.columns or field in self._given

    @property
    def missing(self) -> list[str]:
        return [need for need in TABLES[self.table].required if not any(map(self.has, need.split("|")))]

    def fields_of(self, raw: Row) -> Row:
        row = raw if self._is_as_it_should_be else {field: raw.get(name) for field, name in self.columns.items()}
        if self._extras or "attributes" in row:
            nested = row.get("attributes")
            nested = nested if isinstance(nested, dict) else {} if nested is None else {"attributes": nested}
            row["attributes"] = nested | {name: raw.get(name) for name in self._extras}
        for field, words in self._values.items():
            row[field] = words.get((as_text(row.get(field)) or "").lower(), row.get(field))
        return row | self._constants if self._constants else row

    def _find_columns(self, mapped: dict[str, str], sample: Sequence[Row]) -> None:
        table, by_squashed = TABLES[self.table], {squashed(name): name for name in self.names}
        self.columns = {
            field: by_squashed[key] for field, name in mapped.items() if (key := squashed(name)) in by_squashed
        }
        self._free = [name for name in self._free if name not in self.columns.values()]
        for field in table.fields:
            self._take(field, [squashed(field)])
        for field in table.fields:
            if field not in self._given:
                self._take(field, table.usual_names(field))
        if "amount" in table.fields and not self.has("amount"):
            matches = (match for name in self._free if (match := _WITH_CURRENCY.fullmatch(name)))
            priced = {match[0]: match[1].upper() for match in matches if money.is_currency(match[1].upper())}
            self._take("amount", map(squashed, priced))
            if "amount" in self.columns:  # whatever a column of currencies says, this one's is in its name
                self._given["currency"] = priced[self.columns["amount"]]
                self.columns.pop("currency", None)
        for field in self.missing:
            self._take(field.split("|")[0], _LAST_RESORTS.get(field.split("|")[0], "").split(), self._borrowed(field))
        if "fraud" in table.fields:
            words = {name: {(as_text(row.get(name)) or "0").lower() for row in sample} for name in _MAYBE_LABELS}
            self._take("fraud", [name for name in _MAYBE_LABELS if words[name] <= BOOLEANS.keys()])

    def _borrowed(self, field: str) -> list[str]:
        """The customer pays where no account is named, and a `source` beside a `target` is no system's name."""
        if field != "payer" or any(squashed(name) in _LAST_RESORTS["payer"].split() for name in self._free):
            return []
        if "customer" not in self.columns and "source" in self.columns:
            other = squashed(self.columns.get("payee", "target" if "target" in self._free else ""))
            return [self.columns.pop("source")] if other in ("target", "destination") else []
        return [self.columns["customer"]] if "customer" in self.columns else []

    def _take(self, field: str, names: Iterable[str], also: Sequence[str] = ()) -> None:
        if field in self.columns:
            return
        wanted = set(names)
        found = [name for name in (*self._free, *also) if squashed(name) in wanted]
        if len(found) == 1:
            self.columns[field] = found[0]
            self._free = [name for name in self._free if name != found[0]]
        elif found and (field in _MUST_BE_SURE or any(field in need.split("|") for need in self.missing)):
            self.doubts.append(f"{' or '.join(found)} may be its {field}. Say which, as in --map {field}={found[0]}")


def layout_of(sheet: Sheet, sample: Sequence[Row], mapping: Mapping, *, needs_time: bool) -> Layout:
    """The table goes by the file's name or else its columns. Anything else with an amount is taken for payments."""
    names = dict.fromkeys(name for row in sample for name in row)
    named = table_named(sheet.title)
    tables = PAYMENT_TABLES if named == "transactions" else [named] if named else list(TABLES)
    layouts = [Layout(table, names, sample, mapping) for table in tables]
    if not named and any("amount" in squashed(name) or layouts[0].has("amount") for name in names):
        layouts = [layout for layout in layouts if layout.table in (*PAYMENT_TABLES, "staff")]

    def lacks(layout: Layout) -> list[str]:
        waived = not needs_time and layout.table in (*PAYMENT_TABLES, "sessions", "staff", "links", "outcomes")
        return [need for need in layout.missing if not (waived and need == "time|date")]

    payments = [layout for layout in layouts if layout.table in PAYMENT_TABLES] or layouts
    layout = next((layout for layout in layouts if not lacks(layout)), None) or min(
        payments, key=lambda it: len(lacks(it))
    )
    if layout.doubts:
        raise RingfenceError(masked(f"{sheet.place}: {layout.doubts[0]}"))
    if missing := lacks(layout):
        field = missing[0].split("|")[0]
        raise RingfenceError(
            masked(
                f"{sheet.place} has no column {', '.join(missing).replace('|', ' or ')}. Name it with --map "
                f"{field}=COLUMN, or give all rows one with --set {field}=VALUE. Its columns are: {', '.join(names)}"
            )
        )
    return layout
