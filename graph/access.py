"""Employees' accesses as edges: dormant accounts, colleagues on the same unusual accounts, and what those pay next."""

from typing import NamedTuple

import numpy as np

from ..core.clock import DAY
from ..core.jit import kernel
from ..core.rows import ACCOUNTS, GENUINE, PAYMENT, PAYMENT_LABEL, STAFF, cells_of
from ..core.scorer import ACCESS_EDGE, PAYMENT_EDGE, Grounds, Group, Ledger, Signal
from ..core.tables import NONE, SLOT, Array, Record, find, grown, grown_map, row_of
from .index import LiveIndex
from .layout import Graph, last_side

DORMANT_AFTER = 30 * DAY
_TOUCHES_FADE, _OFTEN = 30 * DAY, 5.0  # an account that staff open less often is an unusual one
_LINGERS = 7 * DAY
_KEPT = 3  # of an account's latest unusual accesses
_SETTLED = 5  # sessions

_SIGNALS = (
    Signal("dormant_accounts", "the employee opened {} more dormant accounts than their role usually does", "number"),
    Signal(
        "shared_accounts", "a colleague lately opened the same rarely opened accounts ({} more than usual)", "number"
    ),
    Signal("common_payee", "{} accounts that the employee opened have since begun to pay one and the same payee"),
    Signal("later_frauds", "{} accounts made fraudulent payments just after the employee had opened them"),
)
_ACCOUNT = np.dtype([("clock", "i8"), ("touches", "f4"), ("sessions", "i4", _KEPT)], align=True)  # numbers plus one
# Of an employee, a role, an employee with an account, or a payment.
_TALLY = np.dtype(
    [
        *((name, "i8") for name in ("time", "payment", "fraud")),
        *((name, "f4") for name in ("count", "usual", "payers", "frauds")),
        ("sessions", "i4", _KEPT),
        ("payer", "u8"),
    ],
    align=True,
)
_ACCOUNTS, _TALLIES, _TURN = range(3)  # among the sizes


class _Tables(NamedTuple):
    sizes: Array
    account_map: Array
    accounts: Array
    tally_map: Array
    tallies: Array


@kernel
def _tally(tables: _Tables, key: int, keep: bool) -> Record:
    return tables.tallies[row_of(tables.tally_map, tables.sizes, _TALLIES, key, keep)]


@kernel
def _is_dormant(graph: Graph, key: int, now: Record) -> bool:
    node, since = find(graph.node_map, key), graph.payments[0].time
    side = NONE if node == NONE else last_side(graph, node, now)
    if side != NONE and graph.sides[side].last[0] != NONE:
        since = graph.payments[graph.sides[side].last[0] >> 1].time
    return now.time - since >= DORMANT_AFTER


@kernel
def _dormant_excess(tables: _Tables, graph: Graph, row: Record, now: Record, keys: Array, keep: bool) -> float:
    if len(keys) == 0 or now.payments_before == 0 or now.time - graph.payments[0].time < DORMANT_AFTER:
        return np.nan
    role, dormant = _tally(tables, row.card, keep), 0
    for at in range(len(keys)):
        dormant += tables.accounts[max(find(tables.account_map, keys[at]), 0)].touches < _OFTEN and _is_dormant(
            graph, keys[at], now
        )
    expected, settled = len(keys) * role.usual, role.count >= _SETTLED
    if keep:
        role.count += 1
        role.usual += ((min(dormant, 2 * expected + 1) if settled else dormant) / len(keys) - role.usual) / min(
            role.count, 200
        )
    return max(dormant - expected - 2 * np.sqrt(expected), 0) if settled else np.nan


@kernel
def _most_shared(tables: _Tables, notes: Array, number: int, keys: Array, keep: bool) -> float:
    """With any one session of a colleague, beyond chance."""
    tables.sizes[_TURN] += 1
    turn, note, most = tables.sizes[_TURN], notes[number], 0.0
    for at in range(len(keys)):
        account = tables.accounts[row_of(tables.account_map, tables.sizes, _ACCOUNTS, keys[at], keep)]
        touches = account.touches * np.exp(min(account.clock - note.time, 0) / _TOUCHES_FADE)
        for place in range(_KEPT if touches < _OFTEN else 0):
            other = notes[account.sessions[place] - 1]
            if account.sessions[place] and other.employee != note.employee and note.time - other.time <= _LINGERS:
                other.shared, other.turn = other.shared * (other.turn == turn) + 1, turn
                beyond = other.shared - 3 * len(keys) * other.accounts / max(note.known, len(keys))
                if beyond > most:
                    most, note.colleague = beyond, other.seq
        if keep:
            account.touches, account.clock = touches + 1, max(account.clock, note.time)
            for place in range(_KEPT - 1 if touches < _OFTEN else -1, -1, -1):
                account.sessions[place] = account.sessions[place - 1] if place else number + 1
    return most


@kernel
def _add_session(tables: _Tables, notes: Array, number: int, row: Record, keys: Array, keep: bool, out: Record) -> None:
    note, employee = notes[number], _tally(tables, row.payer, keep)
    note.seq, note.time, note.employee, note.accounts = row.seq, row.time, row.payer, len(keys)
    note.known, note.payment, note.fraud = tables.sizes[_ACCOUNTS], employee.payment, employee.fraud
    # Whoever opens half the bank has opened any payee's payers, and at first every account is new.
    note.telling = len(keys) < 0.05 * note.known + 20 and employee.count >= _SETTLED
    shared = _most_shared(tables, notes, number, keys, keep)
    # What their accounts did counts once, in the employee's next session.
    out.common_payee, out.later_frauds = employee.payers, employee.frauds
    if employee.count >= _SETTLED:
        out.shared_accounts = max(shared - employee.usual, 0)
    if keep:
        employee.count, employee.payers, employee.frauds = employee.count + 1, 0, 0
        taken = min(shared, 2 * employee.usual + 1) if employee.count > _SETTLED else shared
        employee.usual += (taken - employee.usual) / min(employee.count, 20)


@kernel
def _add_payment(tables: _Tables, notes: Array, row: Record, keep: bool, out: Record, cited: Record) -> None:
    """A first payment to a payee, soon after an unusual access."""
    account = tables.accounts[max(find(tables.account_map, row.payer), 0)]
    for place in range(_KEPT if account.touches < _OFTEN + 1 else 0):
        session, again = notes[account.sessions[place] - 1], False
        for later in range(place):
            again |= notes[account.sessions[later] - 1].employee == session.employee
        if account.sessions[place] and not again and session.telling and 0 <= row.time - session.time <= _LINGERS:
            pair = _tally(tables, session.employee ^ row.payee, keep)
            payers = pair.count * (row.time - pair.time <= 2 * _LINGERS) + 1
            if not out.staff_led_payee >= payers:
                out.staff_led_payee, cited.session = payers, session.seq
            if keep:
                employee, own = _tally(tables, session.employee, keep), _tally(tables, row.key, keep)
                pair.count, pair.time = payers, row.time
                own.sessions[place], own.payment, own.payer = account.sessions[place], row.seq, row.payer
                if payers > employee.payers:
                    employee.payers, employee.payment = payers, row.seq


@kernel
def _add_label(tables: _Tables, notes: Array, row: Record) -> None:
    """An account counts once, however many of its payments were fraud."""
    payment, fraud = _tally(tables, row.key, False), row.flag != GENUINE
    if payment.payment != 0 and fraud != (payment.frauds > 0):
        payment.frauds = fraud
        for place in range(_KEPT):
            if payment.sessions[place]:
                session = notes[payment.sessions[place] - 1]
                employee, access = (
                    _tally(tables, session.employee, True),
                    _tally(tables, ~session.employee ^ payment.payer, True),
                )
                access.frauds += 2 * fraud - 1
                if access.frauds == fraud:
                    employee.frauds, employee.fraud = max(employee.frauds + 2 * fraud - 1, 0), payment.payment


@kernel
def _take(
    tables: _Tables,
    graph: Graph,
    notes: Array,
    first: int,
    events: tuple[Array, Array, Array, Array],
    keep: bool,
    outs: tuple[Array, Array, Array],
) -> None:
    (rows, moments, starts, accounts), place, payment = events, 0, 0
    for at in range(len(rows)):
        row = rows[at]
        if row.kind == STAFF:
            keys = accounts[starts[place] : starts[place + 1]]
            outs[0][place].dormant_accounts = _dormant_excess(tables, graph, row, moments[at], keys, keep)
            _add_session(tables, notes, first + place, row, keys, keep, outs[0][place])
            place += 1
        elif row.kind == PAYMENT:
            if moments[at].fresh:
                _add_payment(tables, notes, row, keep, outs[1][payment], outs[2][payment])
            payment += 1
        elif row.kind == PAYMENT_LABEL and keep:
            _add_label(tables, notes, row)


class StaffLedPayments(Ledger):
    part = "graph_features"
    group: Group = "graph"
    signals = (Signal("staff_led_payee", "{} accounts that one employee lately opened have begun to pay this payee"),)
    learned = False

    def grounds(self, number: int) -> dict[str, Grounds]:
        seq = int(self.notes["session"][number])
        return {"staff_led_payee": Grounds(edges=[(seq, ACCESS_EDGE)])} if seq else {}


class Accesses(Ledger):
    """Scores staff sessions, and fills `of_payments`."""

    part = "graph_features"
    group: Group = "graph"
    signals = _SIGNALS

    def __init__(self, index: LiveIndex) -> None:
        seqs = dict.fromkeys(("seq", "time", "turn", "colleague", "payment", "fraud"), "i8")
        super().__init__(**seqs, employee="u8", accounts="i4", known="i4", shared="i4", telling="?")
        self._index, self.of_payments = index, StaffLedPayments(session="i8")
        self._tables = _Tables(np.zeros(3, np.int64), *(np.zeros(0, dtype) for dtype in (SLOT, _ACCOUNT, SLOT, _TALLY)))

    def take(self, rows: Array, *, keep: bool) -> None:
        kinds, first = np.bincount(rows["kind"], minlength=STAFF + 1).tolist(), self.count
        of_payments = self.of_payments.next_places(kinds[PAYMENT], keep=keep)
        if first + kinds[STAFF] == 0:
            return
        owners, keys = cells_of(rows, STAFF, ACCOUNTS) if kinds[STAFF] else (np.zeros(0), np.zeros(0, np.uint64))
        tables, (accounts, tallies, _) = self._tables, self._tables.sizes.tolist()
        accounts, tallies = (
            accounts + len(keys) + 1,
            tallies + 2 * kinds[STAFF] + (_KEPT + 1) * (kinds[PAYMENT] + kinds[PAYMENT_LABEL]) + 1,
        )
        self._tables = _Tables(
            *(tables.sizes, grown_map(tables.account_map, accounts), grown(tables.accounts, accounts)),
            *(grown_map(tables.tally_map, tallies), grown(tables.tallies, tallies)),
        )
        outs = self.next_places(kinds[STAFF], keep=keep)[0], *of_payments
        events = rows, self._index.moments, np.searchsorted(owners, np.arange(kinds[STAFF] + 1)), keys
        _take(self._tables, self._index.graph, self.notes, first, events, keep, outs)

    def grounds(self, number: int) -> dict[str, Grounds]:
        cited = {
            "shared_accounts": (int(self.notes["colleague"][number]), ACCESS_EDGE),
            "common_payee": (int(self.notes["payment"][number]), PAYMENT_EDGE),
            "later_frauds": (int(self.notes["fraud"][number]), PAYMENT_EDGE),
        }
        return {code: Grounds(edges=[edge]) for code, edge in cited.items() if edge[0]}
