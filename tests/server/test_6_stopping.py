"""These run last: they stop the service."""

import sqlite3

import psutil
from helpers import alive, payment

from ringfence.core.decision import decode_decision, encode_decision


def test_ctrl_c_leaves_no_process(running, client):
    client.score(payment("closing"))
    started = psutil.Process(running.server.pid).children(recursive=True)
    running.stop()
    assert alive(started) == []


def test_a_decision_replays_with_no_service_and_a_tampered_one_does_not(running):
    assert running.json("replay", "closing")[0]["matches"]
    with sqlite3.connect(running.home / "journal.sqlite") as journal:
        key = "Payment\ndefault\nclosing"
        decision = decode_decision(journal.execute("SELECT decision FROM events WHERE key = ?", [key]).fetchone()[0])
        decision.action = "block"
        journal.execute("UPDATE events SET decision = ? WHERE key = ?", [encode_decision(decision), key])
    assert "DIFFERS in action" in running("replay", "closing", code=1).stdout
