"""Policies, explanations and reports through the running service."""

from contextlib import contextmanager
from xml.etree import ElementTree

import pytest
from helpers import payment, settled, wait_until

from ringfence.core.errors import NotFound
from ringfence.proto import ringfence_pb2 as pb

RULE = '[[rule]]\nname = "banned"\naction = "block"\nreason = "costs $5 or $6"\nwhen = { payee = "banned" }\n'


@contextmanager
def edited(running, client, text):
    """As in an editor: nothing but the file tells the service."""

    def save(text):
        before = client.status().policy_version
        (running.home / "policy.toml").write_text(f"format = 1\n{text}")
        wait_until(lambda: client.status().policy_version != before)

    save(text)
    yield
    save("")


def test_an_edit_counts_without_a_restart_and_a_bad_one_changes_nothing(running, client):
    client.score(payment("before-rule", "p1", "banned"))
    with edited(running, client, RULE):
        blocked = client.score(payment("under-rule", "p1", "banned"))
        assert (blocked.action, blocked.reasons[0].code, blocked.policy_version) == ("block", "rule:banned", "p1")
        assert "before-rule" in {edge.transaction_id for edge in blocked.subgraph.edges}
        (running.home / "policy.toml").write_text(f"format = 1\n{RULE}acton = 1")
        assert "acton" in wait_until(lambda: client.status().warnings)[0]
        assert client.score(payment("still", "p1", "banned")).action == "block"
    assert client.score(payment("after-rule", "p1", "banned")).action != "block" and not client.status().warnings
    assert client.explain("under-rule").counterfactual.changes[0].code == "rule:banned"
    assert running("policy", "show", "p1").stdout.endswith(RULE)


def test_a_policy_is_tried_before_it_is_applied_and_its_author_is_on_record(running, client, tmp_path):
    (file := tmp_path / "new.toml").write_text(f'format = 1\nbudget.review = "5%"\n{RULE}')
    before = client.status().journal_events
    (trial,) = running.json("policy", "backtest", file, "--since", "2020-01-01")
    old, new = trial["sides"]
    assert new["review"] > 4 * old["review"] and new["frauds_flagged"] >= old["frauds_flagged"] > 0
    assert trial["rules"][0] == {"decided_by": "rule:banned", "payments": 4, "frauds": 0}
    assert client.status().journal_events == before

    file.write_text("format = 1\nweights.threat = 1.0")
    version = running("policy", "apply", file, "--author", "ana", "--note", "as agreed").stdout.split()[0]
    assert client.score(payment("applied")).policy_version == version
    trail = running.json("audit")
    assert {row["kind"] for row in trail} == {"policy", "list", "model", "verdict"} and all(r["author"] for r in trail)
    assert (trail[-1]["author"], trail[-1]["change"]) == ("ana", f"put {version} in force: as agreed")


def test_shadow_mode_allows_all_records_all_and_is_compared_with_the_incumbent(running, client, ask, tmp_path):
    with edited(running, client, f"shadow = true\n{RULE}"):
        answers = [
            client.score(payment(f"shadow-{payee}", "p1", payee, attributes={"incumbent_action": "Approved"}))
            for payee in ("banned", "fine")
        ]
    assert [(answer.action, answer.shadow_action) for answer in answers] == [("allow", "block"), ("allow", "allow")]
    client.ingest([pb.Event(label=pb.Label(subject="transaction", id="shadow-banned", fraud=True, fraud_type="scam"))])
    (file := tmp_path / "theirs.csv").write_text("ID;Action\nshadow-banned;approve\nshadow-fine;APPROVE\nother;decline")
    (report,) = running.json("policy", "shadow-report", file)
    assert [report] == running.json("policy", "shadow-report")
    assert report["changes"] == [
        {"from": "allow", "to": "block", "payments": 1, "frauds": 1, "examples": ["shadow-banned"]}
    ]
    assert [side["fraud_money_flagged"] for side in report["sides"]] == ["0.00", "25.00"]
    settled(client)
    assert ask("MATCH (t:Alert {transactionId: 'shadow-banned'}) RETURN t.shadowAction AS a") == [{"a": "block"}]


def test_explain_is_faithful_and_gives_second_opinions(running, client, ask, tmp_path):
    cypher = "MATCH (t)-[:PART_OF]->() WHERE t.score > 50 RETURN t.transactionId AS id ORDER BY t.seq LIMIT 10"
    explanations = [client.explain(row["id"]) for row in ask(cypher)]
    assert sum(e.score_without_edges < e.decision.score / 2 for e in explanations) > len(explanations) / 2 > 2
    for explanation in explanations:
        lime, change, tree = explanation.lime, explanation.counterfactual, explanation.surrogate
        assert lime.r_squared > 0.6 and lime.weights[0].code in {
            reason.code for reason in explanation.contributions[:5]
        }
        assert change.changes and change.score < 50 and all(item.was != item.instead for item in change.changes)
        assert 0.6 < tree.agreement <= 1 and 1 <= len(tree.path) <= 4 and all(step in tree.tree for step in tree.path)
    text = running("explain", explanations[0].decision.id, "--plots", tmp_path).stdout
    assert all(words in text for words in ("Without them", "would have been allowed", "LIME", "A shallow tree"))
    assert [len(ElementTree.parse(tmp_path / f"{name}.svg").findall(".//")) > 99 for name in ("waterfall", "bar")] == [
        True
    ] * 2


def test_every_case_has_its_report(running, client, ask):
    settled(client)
    wait_until(lambda: not ask("MATCH (c:Case) WHERE c.reportedAs IS NULL RETURN c.caseId"))
    cases = ask("MATCH (c:Case) RETURN c.kind AS kind, collect(c.caseId) AS ids")
    assert {"ring", "account", "threat", "victim_report"} <= {case["kind"] for case in cases}
    assert len(list((running.home / "reports").glob("*.html"))) == sum(len(case["ids"]) for case in cases)
    assert all("## Recommended actions\n\n1. " in client.report(case["ids"][0]).markdown for case in cases)
    ring = next(ring for ring in running.json("rings") if ring["inside"])["ring"]
    first = ask("ring_freeze_list", ring=ring)[0]["account"]
    assert f"Freeze, in this order: {first} (" in client.report(f"C-{ring}").markdown
    twice = "MATCH (:Ring {status: 'active'})<--(t:Alert)-->(c:Case {kind: 'account'}) "
    assert ask(
        f"{twice} WHERE COUNT {{ ()-[:TRIGGERED]->(c) }} = 1 "
        "AND c.status IN ['open', 'merged'] RETURN DISTINCT c.status AS status"
    ) == [{"status": "merged"}]
    with pytest.raises(NotFound):
        client.report("C-nothing")
