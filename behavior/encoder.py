"""Turns whatever columns a bank's payments have into numbers for the sequence model.

A category of any cardinality becomes its running fraud rates. A payment counts towards them once it is labelled as
fraud, or else once the label delay has passed, so a value that was never seen is simply one with no past.
"""

from typing import NamedTuple

import numpy as np

from ..core.clock import DAY
from ..core.jit import kernel
from ..core.rows import GENUINE, IS_NUMBER, NAMED, PAYMENT, PAYMENT_LABEL, cells_of, column_code, split_cells
from ..core.tables import NONE, SLOT, Array, Record, find, grown, grown_map, put
from .model import Column, Encoding

NUMBERS = ("amount", "latitude", "longitude")
CATEGORIES = ("payer", "payee", "card", "device", "ip", "type", "channel", "category", "country", "currency")
_DECAY_TIMES = np.array([1.5, 7.0, 30.0]) * DAY
PER_CATEGORY = len(_DECAY_TIMES) + 2  # the rates, how many frauds, and how many payments
_STALE_LABELS = 10 * DAY
_FURTHEST = 8.0
_EARLY_FRAUD, _EARLY_GENUINE = -2, -3

_SIZES = np.dtype([(name, "i8") for name in ("payments", "matured", "values", "keys", "last_label")])
_VALUE = np.dtype([("clock", "i8"), ("sums", "f8", (2, len(_DECAY_TIMES)))])
_PAYMENT = np.dtype([("time", "i8"), ("counted", "?"), ("fraud", "?")], align=True)


class _Tables(NamedTuple):
    sizes: Array
    value_map: Array
    values: Array
    payment_map: Array
    payments: Array
    held: Array  # [payment, category]: its values


@kernel
def _count(tables: _Tables, number: int, fraud: bool) -> None:
    payment = tables.payments[number]
    for category in range(tables.held.shape[1]):
        if tables.held[number, category] != NONE:
            value = tables.values[tables.held[number, category]]
            clock = max(value.clock, payment.time)
            for at in range(len(_DECAY_TIMES)):
                fade, weight = (
                    np.exp((value.clock - clock) / _DECAY_TIMES[at]),
                    np.exp((payment.time - clock) / _DECAY_TIMES[at]),
                )
                value.sums[0, at] = value.sums[0, at] * fade + weight * (not payment.counted)
                value.sums[1, at] = max(value.sums[1, at] * fade + weight * (int(fraud) - int(payment.fraud)), 0)
            value.clock = clock
    payment.counted, payment.fraud = True, fraud


@kernel
def _rates(value: Record, horizon: int, freshness: float, out: Array) -> None:
    payments = frauds = 0.0
    for at in range(len(_DECAY_TIMES)):
        fade = np.exp(min(value.clock - horizon, 0) / _DECAY_TIMES[at])
        payments, frauds = value.sums[0, at] * fade, value.sums[1, at] * fade
        out[at] = 3 * freshness * frauds / (payments + 0.02)
    out[-2], out[-1] = freshness * np.log1p(frauds), np.log1p(payments) / 3


@kernel
def _label(tables: _Tables, row: Record) -> None:
    sizes, number = tables.sizes[0], find(tables.payment_map, row.key)
    sizes.last_label = max(sizes.last_label, row.time)
    if number >= 0:
        _count(tables, number, row.flag != GENUINE)
    else:
        put(tables.payment_map, row.key, _EARLY_GENUINE if row.flag == GENUINE else _EARLY_FRAUD)
        sizes.keys += 1


@kernel
def _take(tables: _Tables, rows: Array, keys: Array, delay: int, keep: bool, out: Array) -> None:
    sizes, place = tables.sizes[0], 0
    for at in range(len(rows)):
        row = rows[at]
        if row.kind == PAYMENT_LABEL and keep:
            _label(tables, row)
            # Only a label shows that the feed is alive, and so that its silence on the others means something.
            while sizes.matured < sizes.payments and tables.payments[sizes.matured].time <= sizes.last_label - delay:
                if not tables.payments[sizes.matured].counted:
                    _count(tables, sizes.matured, False)
                sizes.matured += 1
        elif row.kind == PAYMENT:
            freshness = np.exp(min(sizes.last_label - row.time, 0) / _STALE_LABELS)
            for category in range(keys.shape[1]):
                key = keys[place, category]
                value = NONE if key == 0 else find(tables.value_map, key)
                if value != NONE:
                    _rates(tables.values[value], sizes.last_label - delay, freshness, out[place, category])
                elif keep and key != 0:
                    value, sizes.values = sizes.values, sizes.values + 1
                    put(tables.value_map, key, value)
                tables.held[sizes.payments, category] = value
            place += 1
            if keep:
                tables.payments[sizes.payments].time = row.time
                if find(tables.payment_map, row.key) == _EARLY_FRAUD:
                    _count(tables, sizes.payments, True)
                put(tables.payment_map, row.key, sizes.payments)
                sizes.payments, sizes.keys = sizes.payments + 1, sizes.keys + 1


class Columns:
    """The raw values of the payments among some rows."""

    def __init__(self, rows: Array, *, attributes: bool = True) -> None:
        self.payments = rows[rows["kind"] == PAYMENT]
        if attributes:
            self._owners, self._cells = cells_of(rows, PAYMENT, NAMED)
            self._names, self._numbers = split_cells(self._cells)

    def numbers(self, column: Column) -> Array:
        if not column.attribute:
            return self.payments[column.name].astype(np.float32)
        out, own = np.full(len(self.payments), np.nan, np.float32), self._names == column_code(column.name) | IS_NUMBER
        out[self._owners[own]] = self._numbers[own]
        return np.where(np.isinf(out), np.nan, out)

    def keys(self, column: Column) -> Array:
        """Zero for no value. No two columns share one."""
        if not column.attribute:
            keys = self.payments[column.name].astype(np.uint64)
            return np.where(keys == 0, keys, keys ^ np.uint64(column_code(column.name) << 32))
        out, own = np.zeros(len(self.payments), np.uint64), self._names & ~IS_NUMBER == column_code(column.name)
        out[self._owners[own]] = self._cells[own]
        return out


def forms_of(numbers: Array) -> Array:
    return np.column_stack([numbers, np.arcsinh(numbers)])


class Encoder:
    """`encoded` has a row for each payment, as of its own arrival. The categories come first in it."""

    def __init__(self, encoding: Encoding) -> None:
        self._delay, self._attributes = encoding.label_delay, any(column.attribute for column in encoding.columns)
        self._categories = [column for column in encoding.columns if column.category]
        self._numbers = [column for column in encoding.columns if column.scales]
        self.from_labels = np.flatnonzero(
            np.arange(PER_CATEGORY * len(self._categories)) % PER_CATEGORY < PER_CATEGORY - 1
        )
        self.encoded = np.zeros((0, PER_CATEGORY * len(self._categories) + 3 * len(self._numbers) + 3), np.float16)
        empty = np.zeros(0, SLOT), np.zeros(0, _VALUE), np.zeros(0, SLOT), np.zeros(0, _PAYMENT)
        self._tables = _Tables(np.zeros(1, _SIZES), *empty, np.zeros((0, len(self._categories)), np.int32))

    def take(self, rows: Array, *, keep: bool) -> None:
        columns, tables = Columns(rows, attributes=self._attributes), self._tables
        (first, _, values, keys, _), count = tables.sizes[0].tolist(), len(columns.payments)
        values, room = values + count * len(self._categories) + 1, first + count + 1
        self._tables = _Tables(
            *(tables.sizes, grown_map(tables.value_map, values), grown(tables.values, values)),
            *(
                grown_map(tables.payment_map, keys + len(rows) + 1),
                grown(tables.payments, room),
                grown(tables.held, room),
            ),
        )
        rates = np.zeros((count, len(self._categories), PER_CATEGORY), np.float32)
        keys = np.zeros(rates.shape[:2], np.uint64)
        for place, column in enumerate(self._categories):
            keys[:, place] = columns.keys(column)
        _take(self._tables, rows, keys, self._delay, keep, rates)
        days = columns.payments["time"] / DAY
        parts = [
            rates.reshape(count, rates.shape[1] * PER_CATEGORY),
            np.sin(2 * np.pi * days),
            np.cos(2 * np.pi * days),
        ]
        parts.append((days + 3) % 7 >= 5)
        for column in self._numbers:
            scaled = (forms_of(columns.numbers(column)) - column.scales[:2]) / column.scales[2:]
            parts += [np.where(missing := np.isnan(scaled), 0, scaled.clip(-_FURTHEST, _FURTHEST)), missing[:, 0]]
        self.encoded = grown(self.encoded, room)
        self.encoded[first : first + count] = np.column_stack(parts)
