import ipaddress

import numpy as np
import pytest
from helpers import at, indicator, judged, last_signals, link, log_in, pay

from ringfence.core.events import ListEdit

IP = "203.0.113.9"


def weight(events, hours=1, **fields):
    return np.nan_to_num(last_signals([*events, pay("a", "b", 5, hours, **{"ip": IP} | fields)])["threat_match"])


def test_weight_fades_and_ends():
    assert [weight([indicator(IP)], hours) for hours in (0, 720, 24 * 365)] == [1, 0.5, 0]
    assert weight([indicator(IP, valid_until=at(1))]) == weight([indicator(IP, valid_from=at(2))]) == 0
    newer, older = indicator(IP, revoked=True, seen_at=at(0)), indicator(IP, seen_at=at(-1))
    assert weight([older, newer]) == weight([newer, older]) == 0
    assert weight([older, newer, indicator(IP, id="other", confidence=50)], 0) == 0.5
    assert weight([older, indicator("203.0.113.10", id=older.id)]) == 0


def test_a_list_loaded_daily_buries_no_other():
    daily = [indicator(IP, hours / 100, confidence=10) for hours in range(99)]
    assert weight([indicator(IP, id="report"), *daily]) > 0.99


@pytest.mark.parametrize("seed", range(4))
def test_ranges_match_as_the_standard_library_says(seed):
    random, base, bits = np.random.default_rng(seed), *(("8.0.0.0", 32), ("2a00::", 64))[seed % 2]
    addresses = [
        ipaddress.ip_address(base) + (int(n) << (64 if bits == 64 else 0)) for n in random.integers(4096, size=40)
    ]
    ranges = [ipaddress.ip_network((address, bits - int(random.integers(1, 10))), False) for address in addresses[:6]]
    events = [indicator(str(network), kind="cidr") for network in ranges]
    assert [weight(events, ip=str(a)) > 0 for a in addresses] == [
        any(a in network for network in ranges) for a in addresses
    ]


def test_allowed_and_carrier_addresses_do_not_light_up():
    allowed = ListEdit(time=at(0), kind="ip", value=IP, list="allow")
    assert weight([indicator("203.0.113.0/24", kind="cidr"), allowed, indicator(IP)]) == 0
    assert weight([indicator(IP), allowed, ListEdit(time=at(0), kind="ip", value=IP)]) > 0.99
    assert weight([*(link(f"c{n}", "ip", IP, -999) for n in range(300)), indicator(IP)]) == 0
    assert weight([*(link(f"c{n}", "ip", IP, -5) for n in range(300)), indicator(IP)]) > 0.99


def test_it_reaches_a_payment_through_its_log_in_its_payee_and_their_details():
    assert weight([log_in("a", 0.5, ip=IP), indicator(IP, 0.7)], ip=None) > 0.99
    assert weight([indicator("b", kind="iban")]) > 0.99
    assert weight([link("b", "email", "x@example.com"), indicator("x@example.com", kind="email")]) > 0.99


def test_only_a_strong_match_steps_up_by_itself():
    usual = [pay("a", "b", 5, -n, ip=IP) for n in range(9, 0, -3)]
    decisions = [judged([*usual, indicator(IP, confidence=c), pay("a", "b", 5, 1, ip=IP)]) for c in (0, 30, 80)]
    assert [decision.action for decision in decisions] == ["allow", "allow", "step_up"]
    assert decisions[0].components.threat is None and decisions[0].score < decisions[1].score < decisions[2].score
