import numpy as np
import pytest
from helpers import all_payments, at, engine_with, label, link, pay, rows_of

from ringfence.core.events import Payment, Profile
from ringfence.engine.ring_search import PaymentLabels, search_rings
from ringfence.graph.grouping import agglomerate
from ringfence.graph.hindsight import flows_of
from ringfence.graph.ring_profile import profile_ring
from ringfence.graph.ring_store import StoredRing, succeed
from ringfence.graph.rings import RingModel, find_rings


def rings_of(events, innocent=()):
    """Every payment looks suspicious, but for those named."""
    engine, payments = engine_with(events), {seq: e for seq, e in enumerate(events, 1) if isinstance(e, Payment)}
    log_odds = np.array([-9.0 if payment.id in innocent else 5.0 for payment in payments.values()])
    found = search_rings(engine, all_payments(engine), log_odds, PaymentLabels(rows_of(events)))
    return [profile_ring(engine.index, ring, lambda seqs: {seq: payments[seq] for seq in seqs}) for ring in found]


def hops(text):
    return [pay(hop[0], hop[1], 100, hours) for hours, hop in enumerate(text.split())]


@pytest.mark.parametrize(
    ("text", "shape"),
    [
        ("ab bc ca", "cycle"),
        ("bc ab ca", "chain"),
        ("ax bx cx", "fan_in"),
        ("xa xb xc", "fan_out"),
        ("ax bx cx xd xe xf", "gather_scatter"),
        ("xa xb xc ay by cy", "scatter_gather"),
    ],
)
def test_shapes(text, shape):
    assert [ring.shape for ring in rings_of(hops(text))] == [shape]


def test_roles_and_money():
    victims = [Profile(time=at(-9000), account=name, opened_at=at(-9000)) for name in ("v1", "v2", "v3")]
    scams = [pay(victim.account, "collector", 100.10, hours) for hours, victim in enumerate(victims)]
    onward = [pay("collector", "mule", 280, 5), pay("mule", "runner", 250, 6), pay("runner", None, 200, 7, "cash")]
    (ring,) = rings_of([*victims, *scams, *onward])
    assert {member.account: (member.role, member.holding_minor) for member in ring.members} == {
        **dict.fromkeys(["v1", "v2", "v3"], ("victim", 0)),
        "collector": ("collector", 2030),
        "mule": ("mule", 3000),
        "runner": ("cash_out", 5000),
    }
    assert (ring.money_in_minor, ring.money_out_minor, ring.money_inside_minor) == (30030, 20000, 10030)


def test_a_payer_from_another_bank_is_a_victim_and_a_new_account_is_not():
    (ring,) = rings_of([Profile(time=at(-5), account="a", opened_at=at(-5)), *hops("ax bx cx")])
    assert [member.role for member in ring.members] == ["mule", "victim", "victim", "collector"]


def test_an_account_that_serves_again_later_is_in_two_rings():
    later = [pay(payer, "x", 100, 1000 + hours) for hours, payer in enumerate("def")]
    assert [len(ring.members) for ring in rings_of([*hops("ax bx cx"), *later])] == [4, 4]


def test_a_rare_shared_device_joins_flows_and_a_carrier_address_does_not():
    carrier = [link(account, "ip", "carrier") for account in ["x", "y", "z", *map(str, range(50))]]
    assert rings_of([*carrier, *hops("ax by cz")]) == []
    assert len(rings_of([*(link(account, "device", "d") for account in "xyz"), *hops("ax by cz")])) == 1


@pytest.mark.parametrize(
    ("hours_apart", "suspicious", "confirmed", "payers"),
    [
        (1, range(0, 800, 25), False, []),
        (1, range(0, 800, 25), True, [32]),
        (1, range(0, 800, 2), False, [400]),
        (1, range(400, 414), False, [14]),
        (0.05, range(0, 800, 25), False, [32]),
    ],
    ids=["steady hub", "confirmed frauds", "busy collector", "run at a hub", "suddenly busy"],
)
def test_a_hub_ties_only_what_stands_out_of_its_traffic(hours_apart, suspicious, confirmed, payers):
    events = [pay(f"a{n}", "hub", 100, n * hours_apart, str(n)) for n in range(800)]
    events += [label(str(n), 900) for n in suspicious if confirmed]
    rings = rings_of(events, innocent={str(n) for n in range(800) if n not in suspicious})
    assert [len(ring.members) - 1 for ring in rings] == payers


def test_labels_overrule_scores():
    events = hops("ax bx cx")
    assert rings_of([*events, label(events[0].id, 9, fraud=False)]) == []
    assert len(rings_of([*events, label(events[0].id, 9)], innocent=[events[0].id])) == 1


def test_one_stray_tie_does_not_join_two_rings():
    pairs = np.array([[0, 1], [2, 3], [1, 2], [0, 2], [0, 3]])
    assert agglomerate(4, pairs, np.array([5, 5, 1, -2, -2])) == [[0, 1], [2, 3]]


def test_ids_last_as_rings_grow_merge_split_and_dissolve():
    stored = {"R2": {1, 2}, "R10": {3, 4}, "R11": {5, 6, 7}, "R12": {9}}
    stored = {id: StoredRing(dict.fromkeys(seqs, 1.0), "active") for id, seqs in stored.items()}
    found = [frozenset(seqs) for seqs in ({1, 2, 3, 4, 20}, {7, 21}, {5, 6})]
    assert succeed(found, stored, 13) == (["R2", "R13", "R11"], {"R10": "R2"}, ["R12"])


@pytest.mark.parametrize(("staff", "size"), [(5, 4), (60, 3)])
def test_hindsight_draws_in_no_busy_employer(staff, size):
    salaries = [pay("boss", "x" if n == 0 else f"e{n}", 2000, 4 + n / 100) for n in range(staff)]
    engine = engine_with([*hops("ax bx cx"), *salaries])
    flows, log_odds = flows_of(engine.index, all_payments(engine)), np.array([5.0] * 3 + [-5.0] * staff)
    guilt_by_company = RingModel([lambda rows: np.where(np.arange(len(rows)) < 4, 5.0, -5.0)])
    (ring,) = find_rings(engine.index, flows, log_odds, np.full(len(flows), np.nan), guilt_by_company)
    assert len(ring.payments) == size
