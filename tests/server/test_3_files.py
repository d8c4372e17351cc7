"""Files, currencies and bad requests, through the running service."""

import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
from helpers import payment, settled

from ringfence.core.errors import InvalidInput
from ringfence.core.home import Home
from ringfence.proto import ringfence_pb2 as pb

CARD, IBAN = "4111111111111111", "DE89370400440532013000"


def test_bad_requests_name_their_field_and_change_nothing(client):
    soon = datetime.now(UTC) + timedelta(hours=1)
    bad = [("amount", payment("bad", amount=amount)) for amount in ("NaN", "-1", "1e30", "", "1,50")]
    bad += [("time", payment("bad", time=time)) for time in (datetime(2099, 1, 1, tzinfo=UTC), soon)]
    bad += [("id", payment("")), ("id", payment("x" * 100_000)), ("payer", payment("bad", "", ""))]
    bad += [("currency", pb.Payment(id="bad", payer="a", amount="1", currency="EURO"))]
    bad += [("message", payment("bad", message="x" * 5000)), ("latitude", payment("bad", latitude=float("inf")))]
    before = client.status().journal_events
    for field, request in bad:
        with pytest.raises(InvalidInput) as error:
            client.score(request)
        assert error.value.field == field
    *errors, decision = client.score_batch([*(request for _, request in bad), payment("good-among-bad")])
    assert [error.field for error in errors] == [field for field, _ in bad] and decision.id == "good-among-bad"
    assert client.status().journal_events == before + 1


def test_a_late_payment_and_one_to_oneself(client, ask):
    first = client.score(on_time := payment("on-time", "late1", "late2"))
    late = payment("late", "late1", "late2", time=datetime(2020, 1, 1, tzinfo=UTC))
    assert "on-time" in {edge.transaction_id for edge in client.score(late, include_subgraph=True).subgraph.edges}
    assert client.score(on_time) == first and not client.score(payment("own", "late2", "late2")).degraded
    settled(client)
    assert ask("MATCH (t:Transaction {transactionId: 'late'}) RETURN t.date.year AS year") == [{"year": 2020}]
    assert [row["id"] for row in ask("money_forwards", id="on-time")] == ["on-time"]


def test_a_banks_own_export_is_scored_with_its_rates_and_no_card_number(running, client, ask, tmp_path):
    client.add_intel(pb.IntelDocument(name="mules.txt", content=b"DE89 3704 0044 0532 0130 00\n"))
    (tmp_path / "rates.csv").write_text("date,currency,rate,base\n2025-01-01,JPY,0.006,EUR\n")
    (tmp_path / "transactions.csv").write_text(
        "Export\n\nRef;Kunde;To Bank;To IBAN;Amount;Ccy;Memo;Extra\n"
        f"yen;{CARD};COBADEFF;de89 3704 0044 0532 0130 00;1.200.000;JPY;card {CARD};{CARD}\n"
        f"{CARD};fx1;;fx2;5,50;CHF;;\nbad;fx1;;fx2;{CARD} 12;EUR;;\n"
    )
    done = running("score", tmp_path, "--map", "id=ref,payer=kunde", "--json", code=1)
    assert "line 6: amount" in done.stderr and "1 in CHF" in done.stderr and CARD not in done.stdout + done.stderr
    assert client.explain("yen").decision.components.threat > 0
    settled(client)
    stored = ask("MATCH (t:Transaction) WHERE t.currency IN ['JPY', 'CHF'] RETURN t ORDER BY t.currency")
    assert [(row["t"].get("baseAmount"), row["t"].get("unrated")) for row in stored] == [(None, True), (7200, None)]
    assert stored[1]["t"]["payee"] == IBAN and CARD not in str(stored)
    with closing(sqlite3.connect(f"file:{Home(running.home).journal}?mode=ro", uri=True)) as journal:
        assert CARD.encode() not in journal.serialize()
