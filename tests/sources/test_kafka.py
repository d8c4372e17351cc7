import json
import random

import pytest
from helpers import payment

from ringfence.core.cards import CardHasher
from ringfence.core.errors import InvalidInput, RingfenceError
from ringfence.core.home import Home
from ringfence.proto import ringfence_pb2 as pb
from ringfence.sources.kafka import Kafka
from ringfence.sources.kafka_messages import dated, dead_letter, read_event

CARD, CARDS = "5555555555554444", CardHasher(b"key")


def letter(content, kind="payment", format="json", cause="bad"):
    return dead_letter(content, kind, format, cause, {}, CARDS).decode()


def properties(folder, text):
    (home := Home(folder)).settings.write_text(f"[kafka]\n{text}")
    return Kafka.of(home).properties(home)


def test_json_and_protobuf_give_the_same_event():
    event = pb.Event(payment=payment("1", amount="1234567890123.45"))
    text = '{"id": 1, "payer": "alice", "payee": "bob", "amount": 1234567890123.45, "currency": "EUR"}'
    assert read_event(text.encode("utf-8-sig"), "payment", "json") == event
    assert read_event(f'{{"payment": {text}}}'.encode(), None, "json") == event
    assert read_event(event.payment.SerializeToString(), "payment", "protobuf") == event
    assert read_event(event.SerializeToString(), None, "protobuf") == event


def test_an_event_with_no_time_takes_its_messages_unless_it_has_no_id():
    assert dated(pb.Event(label=pb.Label(id="p")), 1500).label.reported_at.ToMilliseconds() == 1500
    assert dated(pb.Event(link=pb.Link()), 1500).link.time.ToMilliseconds() == 1500
    for event in (pb.Event(payment=payment("")), pb.Event(payment=payment("p", time={"seconds": 9})), pb.Event()):
        assert dated(event, 1500) is event


@pytest.mark.parametrize(
    "content",
    [
        f'{{"card": {CARD}, "message": "mine is {CARD}", "attributes": {{"{CARD}": ["{CARD}"], "cvv": "54444"}}}}',
        '{"card": "5555/5555/5555/54444", "pan": "5555555555554444 0"}',  # mistyped
        '{"kind": "card", "value": "55555555555554444"}',
        f'{{"payer": "\\u0035{CARD[1:]}"}}',
        f'{{"payer": "{CARD}',
        f'{{"card": "\\ud800{CARD}"}}',
        "[" * 5000 + CARD,
    ],
    ids=range(7),
)
def test_a_dead_letter_holds_no_card_number(content):
    for encoding in ("utf-8", "utf-16"):
        assert "54444" not in letter(content.encode(encoding), cause=f"{CARD} is bad").replace("\\u0000", "")


def test_a_dead_letter_can_be_corrected_and_sent_again():
    copy = json.loads(letter(payment("p", amount="?", card=CARD).SerializeToString(), format="protobuf"))["message"]
    assert read_event(json.dumps(copy).encode(), "payment", "json").payment == payment(
        "p", amount="?", card=CARDS.token(CARD)
    )


def test_any_damaged_message_is_read_or_becomes_a_dead_letter():
    chance, sound = random.Random(0), payment("p", card=CARD, time={"seconds": 9}, attributes={"a": "b"}, latitude=1)
    as_json = json.dumps(
        {"id": "p", "card": CARD, "time": "2026-01-01T00:00:00Z", "attributes": {"a": "b"}, "latitude": 1}
    )
    for format, content in (("protobuf", sound.SerializeToString()), ("json", as_json.encode())):
        for _ in range(1500):
            damaged = bytearray(content)
            damaged[chance.randrange(len(content))] = chance.randrange(256)
            try:
                dated(read_event(bytes(damaged), "payment", format), 1)
            except InvalidInput as error:
                assert CARD not in letter(bytes(damaged), format=format, cause=str(error))
            assert CARD not in letter(bytes(damaged), format=format)


def test_beyond_loopback_there_is_tls_and_a_password_stays_in_a_private_file(tmp_path):
    assert properties(tmp_path, 'brokers = "localhost:9092"')["security.protocol"] == "plaintext"
    assert properties(tmp_path, 'brokers = "localhost:9092, kafka:9092"')["security.protocol"] == "ssl"
    with pytest.raises(RingfenceError, match="put it in a file"):
        properties(tmp_path, 'brokers = "kafka"\nclient.sasl.password = "x"')
    (file := tmp_path / "password").write_text("secret\r\n")
    with_file = 'brokers = ["kafka"]\nsecret_files.sasl.password = "password"'
    file.chmod(0o644)
    with pytest.raises(RingfenceError, match="chmod 600"):
        properties(tmp_path, with_file)
    file.chmod(0o600)
    assert (
        properties(tmp_path, with_file).items() >= {"sasl.password": "secret", "security.protocol": "sasl_ssl"}.items()
    )
    with pytest.raises(RingfenceError, match="used twice"):
        properties(tmp_path, 'brokers = "kafka"\nconsume.payments = "ringfence.dead-letters"')
