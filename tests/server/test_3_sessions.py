import numpy as np
import pandas as pd
import pytest
from helpers import at, payment, settled, typing

from ringfence.core.clock import to_datetime
from ringfence.core.errors import InvalidInput
from ringfence.proto import ringfence_pb2 as pb


def test_a_takeover_is_stopped_at_its_log_in_and_in_its_payments(client, ask):
    random = np.random.default_rng(0)

    def session(day, typist, device):
        trace = pb.Trace(time_ms=range(0, 900, 9), x=random.uniform(0, 99, 100), y=range(100))
        return pb.Session(
            id=f"dora{day}",
            account="dora",
            time=to_datetime(at(24 * day)),
            device=device,
            mouse=trace,
            **typing(typist, random),
        )

    assert client.ingest(pb.Event(session=session(day, 1, "own")) for day in range(12)) == [True] * 12
    assert client.score_session(session(12, 1, "own"), dry_run=True).action == "allow"
    thief = client.score_session(stolen := session(12, 2, "other"))
    assert (thief.subject, thief.reasons[0].code) == ("session", "typing_error") and thief.action != "allow"
    assert client.score_session(stolen) == thief == client.explain("dora12").decision
    paid = client.score(payment("doras", "dora", device="other", time=to_datetime(at(288.1))))
    assert "session_risk" in [reason.code for reason in paid.reasons] and paid.action != "allow"
    with pytest.raises(InvalidInput, match="never stored"):
        client.score_session(pb.Session(id="keys", account="dora", attributes={"keys": "hunter2"}))
    client.judge(pb.Verdict(subject="session", id="dora12", fraud=True))
    settled(client)
    (row,) = ask(
        "MATCH (s:Session {sessionId: 'dora12'})-[:SESSION_OF]->(a) RETURN properties(s) AS s, a.behaviorRisk AS risk"
    )
    assert (
        (row["s"]["action"], row["s"]["fraud"]) == (thief.action, True)
        and row["risk"] > 0
        and "bio_mouse_speed" in row["s"]
    )


def test_imported_staff_logs_raise_alerts_and_can_be_scored(running, client, bank, ask, tmp_path):
    settled(client)
    truth = pd.read_parquet(bank / "all/truth_of_staff.parquet").set_index("id")
    alerts = truth.loc[[row["session"] for row in ask("staff_alerts")]]
    assert alerts.fraud_type.nunique() >= 4 and alerts.fraud.mean() > 0.4
    assert ask("MATCH (e:Employee) RETURN count(e) - count(e.behaviorRisk) AS unrated") == [{"unrated": 0}]

    last = pd.read_parquet(bank / "all/staff.parquet").iloc[-1]
    rows = "".join(
        f"2026-01-02T10:0{n}:00;{last.employee};{last.department};{last.role};00{n};user_admin;900,5\n"
        for n in range(3)
    )
    (export := tmp_path / "export.csv").write_text(f"Time;Employee;Department;Role;Account;System;Megabytes\n{rows}")
    (decision,) = running.json("score", export)
    assert decision["action"] == "review" and {"megabytes_z", "rare_systems"} <= {
        r["code"] for r in decision["reasons"]
    }
    live = pb.StaffSession(id="w", employee=last.employee, accounts=["002"], amount="10.50", currency="EUR")
    assert client.score_staff_session(live).subject == "staff_session"
    settled(client)
    assert [(row["employee"], row["sessions"]) for row in ask("who_accessed", account="002")] == [(last.employee, 2)]
