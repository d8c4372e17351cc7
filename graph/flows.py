"""Features of the money going into and out of one party."""

import numpy as np

from ..core.clock import DAY
from ..core.jit import kernel
from ..core.scorer import Signal
from ..core.tables import NONE, Record
from .layout import (
    NEW_PER_MONTH,
    PER_DAY,
    PER_MONTH,
    UNKNOWN_TIME,
    Graph,
    answered,
    counter,
    fresh_from,
    have_dealt,
    moved_money,
)

MOST_WALKED = 32
WEEK = 7 * DAY
FORTNIGHT = 14 * DAY

SIGNALS = (
    Signal("history", "PARTY has {} earlier payments"),
    Signal("age", "PARTY was first seen {} ago", "duration"),
    Signal("account_age", "PARTY's account was opened {} ago", "duration", "PARTY's opening date is unknown"),
    Signal("idle", "PARTY was last active {} ago", "duration", "PARTY has never been active"),
    Signal("since_sent", "PARTY last sent money {} ago", "duration", "PARTY has never sent money"),
    Signal("since_received", "PARTY last received money {} ago", "duration", "PARTY has never received money"),
    Signal("sent_day", "PARTY made about {} payments in the last day"),
    Signal("received_day", "PARTY got about {} payments in the last day"),
    Signal("sent_month", "PARTY made about {} payments in the last month"),
    Signal("received_month", "PARTY got about {} payments in the last month"),
    Signal("new_month", "PARTY dealt with about {} new parties in the last month"),
    Signal("new_share", "{} of PARTY's payments were with a new party", "share"),
    Signal("sent_share", "{} of PARTY's payments were outgoing", "share"),
    Signal("usual_amount", "PARTY's payments are usually about {}", "amount"),
    Signal("over_usual", "the amount is {} times what PARTY usually handles", "number"),
    Signal("money_in", "PARTY received {} in the last week", "amount"),
    Signal("money_out", "PARTY sent {} in the last week", "amount"),
    Signal("pass_through", "{} of PARTY's money this week passed straight through", "share"),
    Signal("fan_out_day", "PARTY paid {} new accounts in the last day"),
    Signal("fan_out_days", "PARTY paid {} new accounts in the last 4 days"),
    Signal("fan_out_fortnight", "PARTY paid {} new accounts in the last 14 days"),
    Signal("fan_in_day", "{} new accounts paid PARTY in the last day"),
    Signal("fan_in_days", "{} new accounts paid PARTY in the last 4 days"),
    Signal("fan_in_fortnight", "{} new accounts paid PARTY in the last 14 days"),
    Signal("since_new_payee", "PARTY paid a new account {} ago", "duration", "PARTY paid no new account lately"),
    Signal("since_new_payer", "a new account paid PARTY {} ago", "duration", "no new account paid PARTY lately"),
    Signal("inflow_match", "the amount is {} of one that a new account just paid PARTY", "share"),
    Signal("outflow_match", "the amount is {} of one that PARTY just paid a new account", "share"),
    Signal("new_amount", "PARTY's recent payments with new accounts were about {} each", "amount"),
    Signal("one_off_share", "{} of PARTY's recent new contacts were one payment, one way", "share"),
    Signal("new_contact_history", "PARTY's recent new contacts had about {} earlier payments each"),
    Signal("mutual_contacts", "{} of PARTY's recent new contacts have dealt with the other party"),
)


@kernel
def _activity(graph: Graph, at: int, out: Record) -> None:
    now, side, previous = graph.payments[at >> 1], graph.sides[at], graph.payment_chains[at].previous
    out.history = graph.payment_chains[at].depth - 1
    out.age = max(now.time - side.first_seen, 0)
    if side.opened != UNKNOWN_TIME:
        out.account_age = max(now.time - side.opened, 0)
    if previous == NONE:
        return
    past = graph.sides[previous]
    out.idle = max(now.time - past.clock, 0)
    if past.last[0] != NONE:
        out.since_sent = max(now.time - graph.sides[past.last[0]].clock, 0)
    if past.last[1] != NONE:
        out.since_received = max(now.time - graph.sides[past.last[1]].clock, 0)
    out.sent_day, out.received_day = counter(past, PER_DAY, now.time), counter(past, PER_DAY + 1, now.time)
    out.sent_month, out.received_month = counter(past, PER_MONTH, now.time), counter(past, PER_MONTH + 1, now.time)
    out.new_month = counter(past, NEW_PER_MONTH, now.time) + counter(past, NEW_PER_MONTH + 1, now.time)
    out.new_share, out.sent_share = past.fresh_total / out.history, past.total[0] / out.history
    out.usual_amount = np.expm1(past.usual_log_amount)
    out.over_usual = now.amount / out.usual_amount


@kernel
def _money(graph: Graph, at: int, out: Record) -> None:
    now, side = graph.payments[at >> 1], graph.payment_chains[at].previous
    money_in = money_out = 0.0
    for _ in range(MOST_WALKED):
        if side == NONE or now.time - graph.sides[side].clock > WEEK:
            break
        payment = graph.payments[side >> 1]
        if moved_money(payment, now) and payment.amount > 0 and now.time - payment.time <= WEEK:
            money_in += payment.amount * (side & 1)
            money_out += payment.amount * (1 - (side & 1))
        side = graph.payment_chains[side].previous
    out.money_in, out.money_out = money_in, money_out
    if now.amount > 0:
        money_in += now.amount * (at & 1)
        money_out += now.amount * (1 - (at & 1))
        out.pass_through = min(money_in, money_out) / max(money_in, money_out)


@kernel
def _closer(ratio: float, best: float) -> float:
    return ratio if np.isnan(best) or max(ratio, 1 / ratio) < max(best, 1 / best) else best


@kernel
def _new_contacts(graph: Graph, at: int, out: Record) -> None:
    now, other = graph.payments[at >> 1], graph.sides[at ^ 1].node
    out.fan_out_day = out.fan_out_days = out.fan_out_fortnight = 0
    out.fan_in_day = out.fan_in_days = out.fan_in_fortnight = out.mutual_contacts = 0
    recent = priced = one_off = log_amounts = log_histories = 0.0
    side = at
    for _ in range(MOST_WALKED):
        side = fresh_from(graph, graph.payment_chains[side].previous)
        if side == NONE or now.time - graph.sides[side].clock > FORTNIGHT:
            break
        payment = graph.payments[side >> 1]
        gap = max(now.time - payment.time, 0)
        if not moved_money(payment, now) or gap > FORTNIGHT:
            continue
        comparable = gap <= WEEK and payment.amount > 0 and now.amount > 0
        if side & 1:
            out.fan_in_day += gap <= DAY
            out.fan_in_days += gap <= 4 * DAY
            out.fan_in_fortnight += 1
            out.since_new_payer = np.fmin(out.since_new_payer, gap)
            if comparable:
                out.inflow_match = _closer(now.amount / payment.amount, out.inflow_match)
        else:
            out.fan_out_day += gap <= DAY
            out.fan_out_days += gap <= 4 * DAY
            out.fan_out_fortnight += 1
            out.since_new_payee = np.fmin(out.since_new_payee, gap)
            if comparable:
                out.outflow_match = _closer(now.amount / payment.amount, out.outflow_match)
        out.mutual_contacts += have_dealt(graph, graph.sides[side ^ 1].node, other, now)
        if gap <= WEEK:
            recent += 1
            one_off += payment.paid_back == 0 and not answered(payment, now)
            log_histories += np.log(graph.payment_chains[side ^ 1].depth)
            if payment.amount > 0:
                priced += 1
                log_amounts += np.log(payment.amount)
    out.one_off_share, out.new_amount = one_off / recent, np.exp(log_amounts / priced)
    out.new_contact_history = np.expm1(log_histories / recent)


@kernel
def measure_flows(graph: Graph, at: int, out: Record) -> None:
    _activity(graph, at, out)
    _money(graph, at, out)
    _new_contacts(graph, at, out)
