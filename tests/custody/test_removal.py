from pathlib import Path

import pytest
from helpers import at, label, link, log_in, mixed_events, pay, shift
from keeping import answered, imported, picture
from msgspec.structs import replace

from ringfence.cases.audit import audit_trail
from ringfence.cases.report import report_path
from ringfence.cases.retention import expire_graph
from ringfence.core.decision import Edge, Subgraph
from ringfence.core.errors import InvalidInput, NotFound
from ringfence.core.events import Indicator, Outcome, Payment, Profile, Rescore
from ringfence.graph import ring_store
from ringfence.server.custody import custody_of
from ringfence.server.undoing import undo

GOOD, BAD = Path("/data/good.csv"), Path("/data/bad.csv")


def take_back(graph, *paths):
    with custody_of(graph.home) as custody:
        return undo(custody, paths, "ada")


def make_ring(graph, id, *payments):
    seqs = [graph.journal.find([payment.key()])[payment.key()].seq for payment in payments]
    members = {account for payment in payments for account in (payment.payer, payment.payee)}
    row = {
        "id": id,
        "properties": {"number": int(id[1:]), "status": "active"},
        "members": [{"account": account, "properties": {"role": "mule"}} for account in members],
        "payments": [{"seq": seq, "suspicion": 0.9} for seq in seqs],
    }
    ring_store.write_rings(graph.store, [row], ring_store.Succession([id], {}, []))


def test_an_undone_import_leaves_the_graph_as_it_was(kept, monkeypatch):
    monkeypatch.setattr("ringfence.server.undoing.AT_ONCE", 150)
    events = [event for event in mixed_events(3) if not isinstance(event, Indicator)]
    good, bad = events[::2], events[1::2]  # so each has labels and outcomes for the other's payments and sessions
    good += [Profile(time=0, account="a1", customer="c1", bank="NORD"), Profile(time=0, account="idle")]
    bad += [Profile(time=0, account=id, customer="c2", bank="SUED", internal=True) for id in ("a1", "idle", "new")]
    ring = [pay("m1", "m2", 900, 5, customer="c3"), pay("m2", "a1", 880, 6)]
    bad += ring
    imported(kept, good, GOOD)
    before, stored = picture(kept.store), len(kept.journal.entries(0, 10_000))
    added = sum(imported(kept, bad, BAD))
    make_ring(kept, "R1", *ring)

    assert take_back(kept, BAD) == {"files": [str(BAD)], "removed": added, "kept_because_scored": 0}
    after = picture(kept.store)
    assert (after - before, before - after) == ({}, {})
    assert len(kept.journal.entries(0, 10_000)) == stored + 2  # the two rebuilds
    assert [(row["kind"], row["author"]) for row in audit_trail(kept.journal, ["undo", "erasure"])] == [("undo", "ada")]
    turned = [replace(own, payer=own.payee, payee=own.payer) for own in bad if isinstance(own, Payment)]
    assert all(result is True for result in imported(kept, turned, BAD))


def test_an_undo_keeps_answers_verdicts_and_notes(kept):
    payments = [pay("a", "b", 10, 1, "p1"), pay("b", "c", 9, 2, "p2"), pay("x", "y", 5, 3, "p3")]
    imported(kept, payments, GOOD, BAD)
    answered(kept, Rescore(id="p3", time=at(3)))
    kept.add([label("p1", 9, author="ada")])
    make_ring(kept, "R1", *payments[:2])
    kept.store.write("MATCH (case:Case) CREATE (:Note {text: 'called the bank'})-[:ABOUT]->(case)")
    with pytest.raises(InvalidInput, match=r"together with /data/good\.csv"):
        take_back(kept, BAD)

    assert take_back(kept, GOOD.parent)["kept_because_scored"] == 1
    assert kept.one("MATCH (n:Transaction|Account) RETURN count(n)") == 3
    assert kept.one("MATCH (:Note)-->(case:Case) RETURN case.status") == "dissolved"
    with pytest.raises(NotFound, match="no import to take back"):
        take_back(kept)
    imported(kept, [pay("b", "a", 10, 1, "p1")], BAD)
    assert kept.one("MATCH (p:Transaction {transactionId: 'p1'}) RETURN p.fraud") is True


def test_retention_spares_evidence(kept):
    ring = [pay("m1", "m2", 900, 2, "in-ring")]
    kept.add([pay("a", "b", 7, 1, "cited"), *ring, link("a", "phone", "+4915112345678")])
    kept.add(
        [pay("a", "b", 10, 1, "old", device="old-phone", ip="8.8.8.8"), pay("a", "b", 30, 99, "new", ip="8.8.8.8")]
    )
    kept.add([label("old", 120), Outcome(time=at(2), id="old", status="settled"), label("never-came", 3)])
    kept.add([log_in("a", 4, device="old-laptop"), shift("e", 5, accounts=["a", "b"]), shift("e", 90, accounts=["a"])])
    cites = Subgraph([], [Edge("Account:a", "Account:b", "PAID", 1, "", 1.0)], "")
    answered(kept, pay("b", "c", 70, 6, "held"), "review", subgraph=cites)
    answered(kept, pay("d", "c", 70, 6, "cleared"), "review")
    make_ring(kept, "R1", *ring)
    cleared = kept.one("MATCH ({transactionId: 'cleared'})-[:TRIGGERED]->(case) RETURN case.caseId")
    kept.store.write(
        "MATCH (c:Case {caseId: $id}) SET c.status = 'dismissed', c.closedAt = datetime('2020')", id=cleared
    )
    for case in (cleared, "C-R1"):
        report_path(kept.home, case, ".md").write_text("a report")

    assert expire_graph(kept.home, kept.store, at(50)) == 7
    assert set(kept.one("MATCH (p:Transaction) RETURN collect(p.transactionId)")) == {"cited", "in-ring", "new", "held"}
    assert kept.one("MATCH ({accountNumber: 'a'})-[p:PAID]->(b) RETURN [p.count, p.amount, b.fraudsReceived]") == [
        2,
        37,
        0,
    ]
    assert set(kept.one("MATCH (n:Device|IP|Phone) RETURN collect(labels(n)[0])")) == {"IP", "Phone"}
    assert kept.one("MATCH ()-[r:ACCESSED]->(a) RETURN collect([a.accountNumber, r.count])") == [["a", 1]]
    assert [path.name for path in kept.home.folder("reports").iterdir()] == ["C-R1.md"]
    assert expire_graph(kept.home, kept.store, at(50)) == 0
