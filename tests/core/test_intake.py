import random
import re

import pytest

from ringfence.core import clock, money
from ringfence.core.cards import CardHasher, last_four
from ringfence.core.errors import InvalidInput, RingfenceError
from ringfence.core.events import decode_event, encode_event
from ringfence.core.fields import Micros
from ringfence.core.home import Home
from ringfence.core.identifiers import canonical_phone
from ringfence.core.intake import Intake
from ringfence.core.rows import ACCOUNT, MERCHANT, PAYMENT, entity_key, to_rows, word_code
from ringfence.engine.journal import Journal
from ringfence.intel.indicators import plain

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
        ({"time": Micros(clock.now() + 2 * clock.HOUR)}, "time"),
        ({"amount": float("inf")}, "amount"),
        ({"payer": {"id": "7"}}, "payer"),
        ({"message": "x" * 5000}, "message"),
        ({"attributes": {str(number): "x" for number in range(501)}}, "attributes"),
        ({"time": "03/04/2026"}, "time"),
        ({"id": "x" * 300}, "id"),
        ({"payee": "1.23457E+15"}, "payee"),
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
        assert money.parse_amount(float(money.to_text(minor // 1000, currency)), currency) == minor // 1000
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


@pytest.mark.parametrize(
    "written",
    [CARD, "4111-1111-1111-1111", "ref 2026 4111 1111 1111 1111 12 28", "4111.1111.1111.1111", "3782 822463 10005",
     f"PAN{CARD}", f"{CARD}.0", "4222222222222", "6011 0009 9013 9424 009"],
)  # fmt: skip
def test_a_card_number_is_hashed_in_every_field(written):
    names = "id source payer payee payer_bank type channel customer device ip country category message"
    about = dict.fromkeys(["id", "source", "account", "value", "author", "fraud_type"], written) | {
        "time": GOOD["time"]
    }
    events = [
        payment := INTAKE.payment(GOOD | dict.fromkeys(names.split(), written) | {"attributes": {written: written}}),
        label := INTAKE.label(about | {"reported_at": GOOD["time"], "subject": "transaction", "fraud": True}),
        outcome := INTAKE.outcome(about | {"status": "settled"}),
        *(INTAKE.link(about | {"kind": kind}) for kind in ("phone", "email", "address")),
    ]
    for event in events:
        assert not re.search(rb"4111.?1111|822463|42222222|0009.?9013", encode_event(event))
    assert payment.id == label.id == outcome.id == INTAKE.payment(GOOD | {"id": payment.id}).id


def test_numbers_that_only_resemble_a_card_are_kept():
    for kept in ("4111111111111112", f"0.{CARD}", f"ab{CARD}cdef0123456789", "2026-03-04 12:30:00"):
        assert INTAKE.cards.scrub(kept) == kept


@pytest.mark.parametrize(
    ("kind", "listed", "spellings"),
    [
        ("phone", "+49 30 901820", ["+49 (0)30 901820", "0049-30-901820", "030/901820"]),
        ("email", "Mule@Example.org", ["MULE@example.org", "A Mule <mule@example.org>", "mailto:mule@example.org"]),
    ],
)
def test_a_contact_is_spelled_as_its_indicator_is(kind, listed, spellings):
    intake, link = Intake(CardHasher(b"key"), phone_country="DE"), {"time": GOOD["time"], "account": "a", "kind": kind}
    assert {intake.link(link | {"value": value}).value for value in spellings} == {plain(kind, listed)[1]}


def test_an_iban_is_one_account_whatever_bank_is_named():
    iban = plain("iban", "DE89 3704 0044 0532 0130 00")[1]
    for payee in ({"payee": "de89 3704 0044 0532 0130 00"}, {"payee": iban, "payee_bank": "B"}, {"payee": f"B:{iban}"}):
        assert INTAKE.payment(GOOD | payee).payee == iban == "DE89370400440532013000"
    assert INTAKE.payment(GOOD | {"payee": "DE88370400440532013000", "payee_bank": "B"}).payee.startswith("B:")


def test_a_payment_is_packed_into_the_fields_of_its_row():
    words = {"type": "t", "channel": "c", "category": "k", "country": "DE"}
    payment = INTAKE.payment(GOOD | words | {"ip": "8.8.8.8", "latitude": 1.5, "longitude": 2.5})
    (row,) = to_rows([(7, payment)])
    expected = {"seq": 7, "time": payment.time, "kind": PAYMENT, "payee": entity_key(ACCOUNT, "8"), "amount": 12.5}
    expected |= {"address": 0x08080808, "latitude": 1.5, "longitude": 2.5, "currency": 978}
    expected |= {name: word_code(word) for name, word in words.items()}
    assert {name: row[name] for name in expected} == expected


def test_a_missing_hash_key_stops_the_start(tmp_path):
    with Journal(home := Home(tmp_path)):
        (tmp_path / "secrets" / "hash-key").unlink()
    with pytest.raises(RingfenceError, match="hash-key is missing"):
        Journal(home)


@pytest.mark.parametrize("country", [None, "DE", "IT", "US"])
def test_a_stored_phone_number_is_its_own_spelling(country):
    draw = random.Random(0)
    for _ in range(500):
        start = draw.choice(["+49", "+39", "+1", "+44", "0049", ""]) + "0" * draw.randrange(4)
        stored = canonical_phone(f"{start}{draw.randrange(10**6, 10**10)}", country)
        assert canonical_phone(stored, country) == stored
