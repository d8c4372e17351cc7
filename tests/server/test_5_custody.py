"""Erasure and backup, under a running service."""

import threading
import zipfile

import pytest
from helpers import payment, settled
from keeping import left_in_files

from ringfence.core.home import Home

TRACES = ["customer-ursula", "ursulas-account", "ursulas-phone", "for the oncologist"]


@pytest.mark.long
def test_erase_and_back_up_while_scoring(running, client, ask, tmp_path):
    own = {"customer": TRACES[0], "device": TRACES[2], "message": TRACES[3]}
    first = client.score(hers := payment("u1", TRACES[1], "ursulas-shop", "4.00", **own), include_subgraph=True)
    assert not first.raises_alert
    answers, done = [], threading.Event()

    def traffic():
        while not done.wait(0.2):
            answers.append(client.score(payment(f"beside-{len(answers)}", f"passer-{len(answers)}", "kiosk", "1.00")))

    (thread := threading.Thread(target=traffic)).start()
    try:
        (erased,) = running.json("erase", TRACES[0])
        (backup,) = running.json("backup", tmp_path)
        assert thread.is_alive()
    finally:
        done.set()
        thread.join()

    assert answers and not any(answer.degraded for answer in answers)
    assert (erased["customers"], erased["accounts"], erased["compacted"]) == (1, 1, False)
    assert client.score(hers).score == first.score
    settled(client)
    (row,) = ask(
        "MATCH (c:Customer)-->(a)-[:PERFORMS]->(p {transactionId: 'u1'}) RETURN a.accountNumber AS id, p.device"
    )
    assert row["id"].startswith("erased-") and row["p.device"] is None
    assert client.explain("u1").decision.reasons[-1].code == "history_edited"
    with zipfile.ZipFile(backup["file"]) as archive:
        archive.extractall(tmp_path / "unpacked")
    assert left_in_files(tmp_path / "unpacked", TRACES) == set()
    journal = Home(running.home).journal
    assert not any(
        word.encode() in path.read_bytes() for path in running.home.glob(f"{journal.name}*") for word in TRACES
    )
