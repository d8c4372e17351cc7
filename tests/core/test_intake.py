import random

import pytest

from ringfence.core import money
from ringfence.core.cards import CardHasher, last_four
from ringfence.core.errors import InvalidInput, RingfenceError
from ringfence.core.events import decode_event, encode_event
from ringfence.core.home import Home
from ringfence.core.intake import Intake, Micros
from ringfence.core.rows import ACCOUNT, MERCHANT, entity_key
from ringfence.engine.journal import Journal

INTAKE = Intake(CardHasher(b"key"))
GOOD = {"id": "1", "time": "2026-03-04T12:00:00Z", "payer": "007", "payee": "8", "amount": "12.50", "currency": "eur"}
CARD = "4111111111111111"


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"amount": "NaN"}, "amount"),
        ({"amount": "-1"}, "amount"),
        ({"amount": "1e30"}, "amount"),
        ({"amount": "1e-999999999"}, "amount"),
        ({"amount": "1.005"}, "amount"),
        ({"amount": "1.5", "currency": "JPY"}, "amount"),
        ({"amount": None}, "amount"),
        ({"currency": "EURO"}, "currency"),
        ({"time": "2099-01-01"}, "time"),
        ({"time": "03/04/2026"}, "time"),
        ({"id": "x" * 300}, "id"),
        ({"merchant": "shop"}, "payee"),
        ({"payer": "unknown", "payee": ""}, "payer"),
        ({"latitude": "91"}, "latitude"),
        ({"message": "\ud800"}, "message"),
        ({"attributes": {"a\x00": "b"}}, "attributes"),
    ],
)
def test_a_bad_field_is_named(change, field):
    with pytest.raises(InvalidInput) as error:
        INTAKE.payment(GOOD | change)
    assert error.value.field == field


def test_an_impossible_opening_date_is_refused():
    for opened_at in ("2099-01-01", Micros(-(10**18))):
        with pytest.raises(InvalidInput, match="opened_at"):
            INTAKE.profile({"account": "a", "opened_at": opened_at})


def test_money_is_exact_in_every_currency():
    generator = random.Random(0)
    for _ in range(500):
        currency, minor = generator.choice(["EUR", "JPY", "KWD", None]), generator.randrange(10**14)
        assert money.parse_amount(money.to_text(minor, currency), currency) == minor
    assert money.parse_amount(0.1 + 0.2, "EUR") == 30


def test_ids_are_text_with_a_name_space_for_each_kind():
    assert INTAKE.payment(GOOD).payer == "007"
    assert len({entity_key(ACCOUNT, "007"), entity_key(ACCOUNT, "7"), entity_key(MERCHANT, "007")}) == 3
    assert INTAKE.payment(GOOD | {"payer_bank": "B"}).payer == "B:007"


def test_placeholders_link_nobody():
    payment = INTAKE.payment(GOOD | {"device": "UNKNOWN", "ip": "0.0.0.0"})
    assert (payment.device, payment.ip) == (None, None)


def test_a_missing_id_is_derived_repeatably():
    first, again, other = (INTAKE.payment(GOOD | {"id": None, "amount": amount}).id for amount in ("1", "1.00", "2"))
    assert first == again != other


def test_no_card_number_survives_the_intake():
    fields = {"card": "4111 1111 1111 1111", "payer": CARD, "message": f"use {CARD}!", "attributes": {"pan": CARD}}
    payment = INTAKE.payment(GOOD | fields)
    assert CARD.encode() not in encode_event(payment)
    assert payment.card == payment.payer == payment.attributes["pan"]
    assert last_four(payment.card) == "1111"
    assert payment.card != CardHasher(b"other").token(CARD)
    assert decode_event(encode_event(payment)) == payment


def test_a_missing_hash_key_stops_the_start(tmp_path):
    with Journal(home := Home(tmp_path)):
        (tmp_path / "secrets" / "hash-key").unlink()
    with pytest.raises(RingfenceError, match="hash-key is missing"):
        Journal(home)
