"""How each event changes the live index."""

import numpy as np

from ..core import rows as events
from ..core.jit import kernel
from ..core.rows import ACCOUNT, CARD, CASH, GENUINE
from ..core.tables import NEVER, NONE, Array, Record, find, push, put
from .layout import (
    COUNTERS,
    NEW_CREDENTIAL,
    NEW_PAYEE,
    NEW_PAYER,
    NEW_PER_DAYS,
    NEW_PER_MONTH,
    NOBODY,
    PER_DAY,
    PER_MONTH,
    UNKNOWN_TIME,
    Graph,
    counter,
    has_link,
    pair_key,
)

_EARLY_VOID = 4  # the bit above a label's flag


@kernel
def _known_node(graph: Graph, key: int, stand_in: int) -> int:
    if key == 0:
        return NOBODY
    node = find(graph.node_map, key)
    return stand_in if node == NONE else node


@kernel
def _node(graph: Graph, key: int, kind: int, time: int) -> int:
    node = _known_node(graph, key, NONE)
    if node == NONE:
        node = graph.sizes[0].nodes
        graph.sizes[0].nodes += 1
        put(graph.node_map, key, node)
        graph.nodes[node].kind = kind
    if node != NOBODY and graph.nodes[node].first_seen == UNKNOWN_TIME:
        graph.nodes[node].first_seen = time
    return node


@kernel
def write_side(graph: Graph, at: int, node: int, kind: int) -> None:
    side, payment, way = graph.sides[at], graph.payments[at >> 1], at & 1
    previous = graph.nodes[node].payment
    push(graph.payment_chains, at, previous)
    if previous == NONE:
        side.clock = payment.time
        side.last_fresh = side.last[0] = side.last[1] = NONE
        side.total[0] = side.total[1] = side.fresh_total = 0
        side.counters[:] = 0
        side.usual_log_amount = np.nan
    else:
        graph.sides[at] = graph.sides[previous]
        for cell in range(COUNTERS):
            side.counters[cell] = counter(side, cell, payment.time)
        side.clock = max(side.clock, payment.time)
    side.node, side.kind, side.opened = node, kind, graph.nodes[node].opened
    side.first_seen = payment.time if graph.nodes[node].first_seen == UNKNOWN_TIME else graph.nodes[node].first_seen
    side.last[way] = at
    side.total[way] += 1
    side.counters[PER_DAY + way] += 1
    side.counters[PER_MONTH + way] += 1
    if payment.paid_before == 0:
        side.counters[NEW_PER_DAYS + way] += 1
        side.counters[NEW_PER_MONTH + way] += 1
        side.fresh_total += 1
    if payment.fresh:
        side.last_fresh = at
    if payment.amount > 0:
        log_amount = np.log1p(payment.amount)
        if np.isnan(side.usual_log_amount):
            side.usual_log_amount = log_amount
        side.usual_log_amount += (log_amount - side.usual_log_amount) / min(graph.payment_chains[at].depth, 20)


@kernel
def _write_moment(graph: Graph, row: Record, moment: Record) -> None:
    sizes, account = graph.sizes[0], _known_node(graph, row.payer, NEW_PAYER)
    moment.seq, moment.time, moment.last_label = row.seq, row.time, sizes.last_label
    moment.payments_before, moment.links_before = sizes.payments, sizes.links
    moment.verdicts_before, moment.standings_before = sizes.verdicts, sizes.standings
    for slot, key in enumerate((row.card, row.device, row.ip)):
        moment.credentials[slot] = _known_node(graph, key, NEW_CREDENTIAL)
        moment.credential_known[slot] = has_link(graph, account, moment.credentials[slot], moment)


@kernel
def _write_payment(graph: Graph, row: Record, number: int) -> None:
    """Describes a payment against the present state, and changes nothing else."""
    payment, payer = graph.payments[number], _known_node(graph, row.payer, NEW_PAYER)
    payee = payer if row.payee == row.payer else _known_node(graph, row.payee, NEW_PAYEE)
    _write_moment(graph, row, payment)
    payment.amount, payment.type = row.amount, row.type
    payment.repeated_at = payment.returned_at = payment.void_at = NEVER
    payment.verdict = NONE
    same, other = find(graph.pair_map, pair_key(payer, payee)), find(graph.pair_map, pair_key(payee, payer))
    payment.paid_before = 0 if same == NONE else graph.pairs[same].moved
    payment.paid_back = 0 if other == NONE else graph.pairs[other].moved
    payment.last_same_way = NONE if same == NONE else graph.pairs[same].last
    payment.last_other_way = NONE if other == NONE else graph.pairs[other].last
    payment.fresh = payment.paid_before == 0 and row.payee_kind == ACCOUNT and payer != NOBODY and payer != payee
    write_side(graph, 2 * number, payer, CASH if payer == NOBODY else ACCOUNT)
    write_side(graph, 2 * number + 1, payee, row.payee_kind)


@kernel
def _link(graph: Graph, row: Record, account: int, key: int, kind: int) -> None:
    if key == 0 or account == NOBODY:
        return
    credential = _node(graph, key, kind, row.time)
    if find(graph.link_map, pair_key(account, credential)) != NONE:
        return
    number = graph.sizes[0].links
    graph.sizes[0].links += 1
    put(graph.link_map, pair_key(account, credential), number)
    link = graph.links[number]
    link.seq, link.time, link.kind = row.seq, row.time, kind
    link.nodes[0], link.nodes[1] = account, credential
    for way in range(2):
        node = graph.nodes[link.nodes[way]]
        push(graph.link_chains, 2 * number + way, node.link)
        node.link = 2 * number + way


@kernel
def _link_credentials(graph: Graph, row: Record, account: int) -> None:
    for slot, key in enumerate((row.card, row.device, row.ip)):
        _link(graph, row, account, key, CARD + slot)


@kernel
def _void(graph: Graph, number: int) -> None:
    if graph.payments[number].void_at == NEVER:
        graph.payments[number].void_at = graph.sizes[0].payments
        key = pair_key(graph.sides[2 * number].node, graph.sides[2 * number + 1].node)
        graph.pairs[find(graph.pair_map, key)].moved -= 1


@kernel
def _judge(graph: Graph, number: int, flag: int, time: int) -> None:
    payment = graph.payments[number]
    standing = GENUINE if payment.verdict == NONE else graph.verdicts[payment.verdict].flag
    if flag == standing:
        return
    at = graph.sizes[0].verdicts
    graph.sizes[0].verdicts += 1
    if payment.verdict != NONE:
        graph.verdicts[payment.verdict].undone_at = at
    payment.verdict = at
    verdict = graph.verdicts[at]
    verdict.time, verdict.payment, verdict.flag, verdict.undone_at = time, number, flag, NEVER
    for way in range(2):
        node = graph.sides[2 * number + way].node
        if flag != GENUINE and node != NOBODY:
            push(graph.verdict_chains, 2 * at + way, graph.nodes[node].verdict)
            graph.nodes[node].verdict = 2 * at + way


@kernel
def _add_payment(graph: Graph, row: Record) -> None:
    sizes = graph.sizes[0]
    payer, payee = _node(graph, row.payer, ACCOUNT, row.time), _node(graph, row.payee, row.payee_kind, row.time)
    number = sizes.payments
    _write_payment(graph, row, number)
    sizes.payments += 1
    put(graph.payment_map, row.key, number)
    if payee != NOBODY:
        graph.nodes[payee].payment = 2 * number + 1
    if payer != NOBODY:
        graph.nodes[payer].payment = 2 * number
    payment = graph.payments[number]
    if payment.last_same_way == NONE:
        put(graph.pair_map, pair_key(payer, payee), sizes.pairs)
        graph.pairs[sizes.pairs].first = number
        sizes.pairs += 1
    else:
        graph.payments[payment.last_same_way].repeated_at = number
    if payment.last_other_way != NONE:
        earlier = graph.payments[payment.last_other_way]
        earlier.returned_at = min(earlier.returned_at, number)
    pair = graph.pairs[find(graph.pair_map, pair_key(payer, payee))]
    pair.last = number
    pair.moved += 1
    _link_credentials(graph, row, payer)
    early = max(find(graph.early_map, row.key), 0)
    if early & _EARLY_VOID or payer == payee or row.amount == 0:
        _void(graph, number)
    _judge(graph, number, early & ~_EARLY_VOID, row.time)


@kernel
def _revise_payment(graph: Graph, row: Record) -> None:
    number, voids = find(graph.payment_map, row.key), row.kind == events.VOID
    if number == NONE:
        early = max(find(graph.early_map, row.key), 0)
        put(graph.early_map, row.key, early | _EARLY_VOID if voids else early & _EARLY_VOID | row.flag)
        graph.sizes[0].early += 1
    elif voids:
        _void(graph, number)
    else:
        _judge(graph, number, row.flag, row.time)


@kernel
def _set_standing(graph: Graph, row: Record) -> None:
    node, at = graph.nodes[_node(graph, row.payer, ACCOUNT, UNKNOWN_TIME)], graph.sizes[0].standings
    graph.sizes[0].standings += 1
    graph.standings[at].time, graph.standings[at].confirmed = row.time, row.flag == events.FRAUD
    push(graph.standing_chains, at, node.standing)
    node.standing = at


@kernel
def apply_rows(graph: Graph, rows: Array, moments: Array) -> None:
    for at in range(len(rows)):
        row = rows[at]
        if row.kind == events.PAYMENT:
            _add_payment(graph, row)
            moments[at] = graph.payments[graph.sizes[0].payments - 1]
        elif row.kind == events.STAFF:
            _write_moment(graph, row, moments[at])
        elif row.kind == events.LINK:
            _link(graph, row, _node(graph, row.payer, ACCOUNT, row.time), row.payee, row.payee_kind)
        elif row.kind == events.SESSION:
            _write_moment(graph, row, moments[at])
            _link_credentials(graph, row, _node(graph, row.payer, ACCOUNT, row.time))
        elif row.kind == events.PAYMENT_LABEL or row.kind == events.VOID:
            _revise_payment(graph, row)
        elif row.kind == events.ACCOUNT_LABEL:
            _set_standing(graph, row)
        elif row.kind == events.PROFILE and row.flag:
            graph.nodes[_node(graph, row.payer, ACCOUNT, UNKNOWN_TIME)].opened = row.time
        if row.kind == events.PAYMENT_LABEL or row.kind == events.ACCOUNT_LABEL:
            graph.sizes[0].last_label = max(graph.sizes[0].last_label, row.time)


@kernel
def stage_rows(graph: Graph, rows: Array, moments: Array) -> None:
    number = graph.sizes[0].payments
    for at in range(len(rows)):
        if rows[at].kind == events.PAYMENT:
            _write_payment(graph, rows[at], number)
            moments[at], number = graph.payments[number], number + 1
        elif rows[at].kind != events.DETAIL:
            _write_moment(graph, rows[at], moments[at])
