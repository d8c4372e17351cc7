"""Features of how near one party is to confirmed fraud."""

import numpy as np

from ..core.clock import DAY
from ..core.jit import kernel
from ..core.rows import ACCOUNT, FRAUD
from ..core.scorer import Signal
from ..core.tables import NONE, Record
from .layout import UNKNOWN_TIME, Graph, is_confirmed, last_verdict, moved_money

MOST_VERDICTS = 32
MOST_CONTACTS = 12
MOST_WALKED = 64
MONTH = 30 * DAY

SIGNALS = (
    Signal("frauds_sent", "{} of PARTY's outgoing payments are confirmed fraud"),
    Signal("frauds_sent_month", "{} payments that PARTY made in the last 30 days are confirmed fraud"),
    Signal("since_fraud_sent", "PARTY made a fraudulent payment {} ago", "duration"),
    Signal("frauds_received", "{} payments to PARTY are confirmed fraud"),
    Signal("frauds_received_month", "{} payments to PARTY in the last 30 days are confirmed fraud"),
    Signal("since_fraud_received", "PARTY received a fraudulent payment {} ago", "duration"),
    Signal("fraud_amount", "the confirmed fraud at PARTY was for about {} a payment", "amount"),
    Signal("fraud_over_usual", "the plainest recent fraud at PARTY was {} times its payer's usual amount", "number"),
    Signal("fraud_streak", "PARTY had {} confirmed frauds in a row"),
    Signal("fraud_streak_age", "PARTY's run of confirmed frauds began {} ago", "duration"),
    Signal("clean_before_streak", "PARTY's last clean payment before its run of frauds was {} ago", "duration"),
    Signal("clean_since_fraud", "{} of PARTY's payments since its last fraud have gone unreported"),
    Signal("tainted_contacts", "{} of PARTY's latest payments were with accounts tied to confirmed fraud"),
)


@kernel
def is_tainted(graph: Graph, node: int, now: Record) -> bool:
    """Confirmed itself, or party to a confirmed fraud other than as its victim."""
    if graph.nodes[node].kind != ACCOUNT:
        return False
    side = last_verdict(graph, node, now)
    for _ in range(MOST_VERDICTS):
        if side == NONE:
            break
        verdict = graph.verdicts[side >> 1]
        if verdict.undone_at >= now.verdicts_before and (side & 1 or verdict.flag == FRAUD):
            return True
        side = graph.verdict_chains[side].previous
    return is_confirmed(graph, node, now)


@kernel
def _is_fraud(graph: Graph, newest: int, number: int, now: Record) -> bool:
    side = newest
    for _ in range(MOST_VERDICTS):
        if side == NONE:
            break
        if graph.verdicts[side >> 1].payment == number and graph.verdicts[side >> 1].undone_at >= now.verdicts_before:
            return True
        side = graph.verdict_chains[side].previous
    return False


@kernel
def _streak(graph: Graph, at: int, newest: int, latest: int, report_delay: int, out: Record) -> None:
    """Follows the party's payments in this payment's direction back, to and through its latest fraud."""
    now, side = graph.payments[at >> 1], at
    out.clean_since_fraud = out.fraud_streak = 0
    for _ in range(MOST_WALKED):
        previous = graph.payment_chains[side].previous
        side = NONE if previous == NONE else graph.sides[previous].last[at & 1]
        if side == NONE:
            break
        age = max(now.time - graph.payments[side >> 1].time, 0)
        if side >> 1 > latest:
            out.clean_since_fraud += age >= report_delay
        elif _is_fraud(graph, newest, side >> 1, now):
            out.fraud_streak += 1
            out.fraud_streak_age = age
        else:
            out.clean_before_streak = age
            break


@kernel
def measure_taint(graph: Graph, at: int, out: Record) -> None:
    now = graph.payments[at >> 1]
    if now.last_label == UNKNOWN_TIME:
        return
    out.frauds_sent = out.frauds_sent_month = out.frauds_received = out.frauds_received_month = 0
    newest = side = last_verdict(graph, graph.sides[at].node, now)
    latest, report_delay, priced, log_amounts = NONE, 0, 0.0, 0.0
    for _ in range(MOST_VERDICTS):
        if side == NONE:
            break
        verdict = graph.verdicts[side >> 1]
        if verdict.undone_at >= now.verdicts_before:
            payment = graph.payments[verdict.payment]
            age = max(now.time - payment.time, 0)
            if side & 1:
                out.frauds_received += 1
                out.frauds_received_month += age <= MONTH
                out.since_fraud_received = np.fmin(out.since_fraud_received, age)
            else:
                out.frauds_sent += 1
                out.frauds_sent_month += age <= MONTH
                out.since_fraud_sent = np.fmin(out.since_fraud_sent, age)
            if age <= MONTH and payment.amount > 0:
                priced += 1
                log_amounts += np.log(payment.amount)
                # A fraud that looks ordinary for its payer points at the payee.
                usual = np.expm1(graph.sides[2 * verdict.payment].usual_log_amount)
                out.fraud_over_usual = np.fmin(out.fraud_over_usual, payment.amount / usual)
            if side & 1 == at & 1 and verdict.payment > latest:
                latest, report_delay = verdict.payment, verdict.time - payment.time
        side = graph.verdict_chains[side].previous
    out.fraud_amount = np.exp(log_amounts / priced)
    if latest != NONE:
        _streak(graph, at, newest, latest, report_delay, out)
    out.tainted_contacts, side = 0, at
    for _ in range(MOST_CONTACTS):
        side = graph.payment_chains[side].previous
        if side == NONE:
            break
        if moved_money(graph.payments[side >> 1], now):
            out.tainted_contacts += is_tainted(graph, graph.sides[side ^ 1].node, now)
