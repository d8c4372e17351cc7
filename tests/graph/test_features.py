"""The kernels against brute force: each value is worked out again from the plain list of earlier events."""

import math
from collections import Counter, defaultdict

import networkx as nx
import numpy as np
import pytest
from helpers import all_payments, at, engine_with, label, last_signals, link, pay, random_events

from ringfence.core.clock import DAY
from ringfence.core.events import Label, Link, Outcome, Payment, Profile
from ringfence.graph.features import SIGNALS

NAN = math.nan


def mean(values):
    return np.mean(values) if (values := list(values)) else NAN


def amount(payment):
    return payment.amount_minor / 100


class Past:
    def __init__(self, events, now):
        self.now, self.payments, self.void, self.first, self.back = now, [], set(), set(), set()
        self.labels, self.confirmed, self.holders, self.seen, self.last_label = {}, {}, defaultdict(dict), {}, None
        for event in events:
            if isinstance(event, Payment):
                self.first |= {event.id} if not self.between(event.payer, event.payee) else set()
                self.back |= {event.id} if self.between(event.payee, event.payer) else set()
                self.payments.append(event)
                self.seen = {event.payer: event.time, event.payee: event.time} | self.seen
                if event.device:
                    self.holders["device", event.device].setdefault(event.payer, event.time)
            elif isinstance(event, Link):
                self.holders[event.kind, event.value].setdefault(event.account, event.time)
                self.seen.setdefault(event.account, event.time)
            elif isinstance(event, Outcome):
                self.void.add(event.id)
            elif isinstance(event, Label):
                self.last_label = event.time
                if event.subject == "account":
                    self.confirmed[event.id] = event.fraud
                else:
                    self.labels[event.id] = event
        self.frauds = [p for p in self.payments if p.id in self.labels and self.labels[p.id].fraud]

    def between(self, payer, payee):
        return [p for p in self.payments if (p.payer, p.payee) == (payer, payee) and p.id not in self.void]

    def age(self, payment):
        return self.now.time - payment.time

    def moved(self, days):
        return [p for p in self.payments if p.id not in self.void and self.age(p) <= days * DAY]

    def fresh(self, days):
        return [p for p in self.moved(days) if p.id in self.first]

    def one_off(self, payment):
        later = self.payments[self.payments.index(payment) + 1 :]
        return payment.id not in self.back and all({p.payer, p.payee} != {payment.payer, payment.payee} for p in later)

    def depth(self, account, payment):
        return sum(account in (p.payer, p.payee) for p in self.payments[: self.payments.index(payment) + 1])

    def tainted(self, account):
        blamed = (p.payee == account or (p.payer == account and not self.labels[p.id].fraud_type) for p in self.frauds)
        return any(blamed) or self.confirmed.get(account, False)


def flows(past, own, other):
    now, out = past.now, {}
    mine = [p for p in past.payments if own in (p.payer, p.payee)]
    out["history"], out["age"] = len(mine), now.time - past.seen.get(own, now.time)
    out["idle"] = min(map(past.age, mine), default=NAN)
    out["new_share"], out["sent_share"] = mean(p.id in past.first for p in mine), mean(p.payer == own for p in mine)
    out["new_month"] = sum(math.exp(-past.age(p) / (30 * DAY)) for p in mine if p.id in past.first) if mine else NAN
    for end, done, way, contact, flow in (
        ("payer", "sent", "out", "payee", "outflow"),
        ("payee", "received", "in", "payer", "inflow"),
    ):
        ours = [p for p in mine if getattr(p, end) == own]
        out[f"since_{done}"] = min(map(past.age, ours), default=NAN)
        for span, days in (("day", 1), ("month", 30)):
            out[f"{done}_{span}"] = sum(math.exp(-past.age(p) / (days * DAY)) for p in ours) if mine else NAN
        out[f"money_{way}"] = sum(amount(p) for p in past.moved(7) if p in ours)
        for span, days in (("day", 1), ("days", 4), ("fortnight", 14)):
            out[f"fan_{way}_{span}"] = sum(p in ours for p in past.fresh(days))
        out[f"since_new_{contact}"] = min((past.age(p) for p in past.fresh(14) if p in ours), default=NAN)
        ratios = (amount(now) / amount(p) for p in past.fresh(7) if p in ours)
        out[f"{flow}_match"] = min(ratios, key=lambda ratio: abs(math.log(ratio)), default=NAN)
    totals = out["money_in"] + amount(now) * (own == now.payee), out["money_out"] + amount(now) * (own == now.payer)
    out["pass_through"] = min(totals) / max(totals)
    if len(mine) <= 20:
        out["usual_amount"] = math.expm1(mean(math.log1p(amount(p)) for p in mine))
        out["over_usual"] = amount(now) / out["usual_amount"]
    far = {p.id: p.payee if p.payer == own else p.payer for p in mine}
    recent, pairs = [p for p in past.fresh(7) if p in mine], [{p.payer, p.payee} for p in past.payments]
    out["new_amount"] = math.exp(mean(math.log(amount(p)) for p in recent))
    out["one_off_share"] = mean(map(past.one_off, recent))
    out["new_contact_history"] = math.expm1(mean(math.log(past.depth(far[p.id], p)) for p in recent))
    out["mutual_contacts"] = sum({far[p.id], other} in pairs for p in past.fresh(14) if p in mine)
    out["confirmed"] = past.confirmed.get(own, False)
    if past.last_label:
        for end, done in (("payer", "sent"), ("payee", "received")):
            ages = [past.age(p) for p in past.frauds if getattr(p, end) == own]
            out[f"frauds_{done}"], out[f"since_fraud_{done}"] = len(ages), min(ages, default=NAN)
            out[f"frauds_{done}_month"] = sum(age <= 30 * DAY for age in ages)
        out["fraud_amount"] = math.exp(
            mean(math.log(amount(p)) for p in past.frauds if p in mine and past.age(p) <= 30 * DAY)
        )
        out["tainted_contacts"] = sum(past.tainted(far[p.id]) for p in mine[-12:] if p.id not in past.void)
    return out


def sharing(past, own):
    mine = {key: [a for a in users if a != own] for key, users in past.holders.items() if own in users}
    if not mine:
        return {"cards": NAN, "rare_sharing": NAN}
    ages = {key: past.now.time - past.holders[key][own] for key in mine}
    out = {"since_new_credential": min(ages.values()), "new_credentials": sum(age <= 14 * DAY for age in ages.values())}
    out["new_cards"] = sum(key[0] == "card" and age <= 14 * DAY for key, age in ages.items())
    for kind in ("card", "device"):
        out[f"{kind}s"] = sum(key[0] == kind for key in mine)
        out[f"{kind}_sharers"] = sum(len(others) for key, others in mine.items() if key[0] == kind)
    out["rare_sharing"] = sum(1 / len(others) for others in mine.values() if others)
    return out | {"shares_with_fraud": sum(mean(map(past.tainted, others)) for others in mine.values() if others)}


def cluster(past, days):
    now, graph = past.now, nx.Graph([(p.payer, p.payee) for p in past.fresh(days)])
    graph.add_nodes_from([now.payer, now.payee])
    hops = nx.multi_source_dijkstra_path_length(graph, {now.payer, now.payee})
    edges = [p for p in past.fresh(days) if p.payer in hops]

    def trails(start, after=0):
        for edge in (p for p in edges if p.payer == start and p.time > after):
            yield [edge]
            yield from ([edge, *rest] for rest in trails(edge.payee, edge.time))

    arriving = [trail for start in hops for trail in trails(start) if trail[-1].payee == now.payer]
    sources = {p.payer for p in edges if p.payee == now.payer}
    second_legs = {
        t[1].id
        for s in sources
        for t in trails(s)
        if len(t) == 2 and t[1].payee == now.payee and t[1].payer != now.payer
    }
    return {
        "size": len(edges),
        "loops": len(edges) + 2 - len(hops),
        "reach": max(hops.values()),
        "chain": max(map(len, arriving), default=0),
        "cycle": min((len(trail) + 1 for trail in arriving if trail[0].payer == now.payee), default=NAN),
        "scatter_gather": len(second_legs),
        "relays": len({p.payer for p in edges} & {p.payee for p in edges}),
        "widest": max(Counter(end for p in edges for end in (p.payer, p.payee)).values(), default=0),
        "one_off": mean(map(past.one_off, edges)),
        "amount": math.exp(mean(math.log(amount(p)) for p in edges)),
        "spread": math.exp(mean(abs(math.log1p(amount(p)) - math.log1p(amount(now))) for p in edges)),
        "history": math.expm1(mean(math.log(min(past.depth(p.payer, p), past.depth(p.payee, p))) for p in edges)),
        "span": max(map(past.age, edges), default=NAN),
    }


def brute_force(past):
    now = past.now
    out = {"paid_before": len(past.between(now.payer, now.payee)), "paid_back": len(past.between(now.payee, now.payer))}
    out["label_age"] = now.time - past.last_label if past.last_label else NAN
    common = [users for users in past.holders.values() if now.payer in users and now.payee in users]
    if common:
        out["shared_between_parties"] = sum(1 / (len(users) - 1) for users in common)
    if now.device:
        others = [account for account in past.holders["device", now.device] if account != now.payer]
        out["device_is_new"], out["device_accounts"] = now.payer not in past.holders["device", now.device], len(others)
        out["credential_fraud"] = mean(map(past.tainted, others)) if others else 0
    for party, own, other in (("payer", now.payer, now.payee), ("payee", now.payee, now.payer)):
        out |= {f"{party}_{code}": value for code, value in (flows(past, own, other) | sharing(past, own)).items()}
    return out | {f"cluster{days}d_{code}": value for days in (4, 10) for code, value in cluster(past, days).items()}


@pytest.mark.parametrize(("seed", "accounts"), [(0, 24), (1, 24), (2, 14), (3, 14), (4, 40)])
def test_features_equal_brute_force(seed, accounts):
    events = random_events(seed, accounts=accounts)
    engine = engine_with(events)
    places = [place for place, event in enumerate(events) if isinstance(event, Payment)]
    for place, row in zip(places, engine.payments.measure(all_payments(engine)), strict=True):
        expected = brute_force(Past(events[:place], events[place]))
        found = {code: float(row[engine.payments.columns[code]]) for code in expected}
        assert found == pytest.approx(
            {code: float(value) for code, value in expected.items()}, rel=1e-4, abs=1e-5, nan_ok=True
        )


def test_every_feature_has_a_plain_english_name():
    assert len({signal.code for signal in SIGNALS}) == len(SIGNALS)
    assert all(" " in signal.text and "PARTY" not in signal.text + signal.otherwise for signal in SIGNALS)


def test_a_cycle_must_be_in_time_order():
    assert last_signals([pay("a", "b", 9, 0), pay("b", "c", 9, 1), pay("c", "a", 9, 2)])["cluster4d_cycle"] == 3
    assert math.isnan(last_signals([pay("b", "c", 9, 0), pay("a", "b", 9, 1), pay("c", "a", 9, 2)])["cluster4d_cycle"])


def test_the_two_clusters_that_a_payment_joins_are_sized():
    signals = last_signals([pay("x", "a", 9, 0), pay("y", "x", 9, 1), pay("b", "z", 9, 2), pay("a", "b", 9, 3)])
    assert [signals[f"cluster4d_{side}_side"] for side in ("payer", "payee", "smaller")] == [2, 1, 1]


def test_a_dormant_account_paying_a_new_one():
    opened = Profile(time=at(2400), account="new", opened_at=at(2400))
    signals = last_signals([pay("old", "x", 5, 0), opened, pay("old", "new", 900, 2424)])
    assert (signals["payer_idle"], signals["payee_account_age"]) == pytest.approx((101 * DAY, DAY))


def test_a_run_of_confirmed_frauds_and_its_end():
    sales = [pay(f"c{day}", None, 10, 24 * day, f"s{day}", merchant="m") for day in range(8)]
    events = sorted([*sales, *(label(f"s{day}", 24 * day + 30) for day in (1, 2, 3))], key=lambda event: event.time)
    signals = last_signals(events)
    assert [signals[f"payee_{code}"] for code in ("fraud_streak", "clean_since_fraud")] == [3, 2]


def test_sharing_a_hub_is_no_evidence():
    crowd = [link(f"a{n}", "ip", "carrier") for n in range(200)]
    signals = last_signals([*crowd, label("a5", 1, subject="account"), pay("a0", "a1", 5, 2)])
    assert signals["shared_between_parties"] == signals["payer_shares_with_fraud"] == signals["payer_rare_sharing"] == 0


def test_a_scam_taints_the_payee_and_not_the_victim():
    past = [
        pay("victim", "mule", 500, 0, "p"),
        label("p", 1, fraud_type="scam"),
        pay("x", "victim", 5, 2),
        pay("y", "mule", 5, 2),
    ]
    signals = last_signals([*past, pay("x", "y", 5, 3)])
    assert (signals["payer_tainted_contacts"], signals["payee_tainted_contacts"]) == (0, 1)


def test_a_label_or_outcome_may_come_before_its_payment():
    early = [label("p", 0), Outcome(time=at(0), id="p", status="declined"), pay("a", "b", 5, 1, "p")]
    signals = last_signals([*early, pay("a", "b", 5, 2)])
    assert (signals["payee_frauds_received"], signals["paid_before"], signals["payer_history"]) == (1, 0, 1)


def test_amounts_in_another_currency_are_never_compared():
    euros = [pay("a", "b", 10, hours, currency="EUR") for hours in range(3)]
    assert math.isnan(last_signals([*euros, pay("a", "b", 1600, 4, currency="JPY")])["amount_over_usual"])
