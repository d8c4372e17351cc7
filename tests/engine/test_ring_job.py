"""A ring as a lasting object in Neo4j. Labels make the payments suspicious, so no model is needed."""

import pytest
from helpers import label, pay

from ringfence.cases.queries import run_query
from ringfence.engine import ring_job
from ringfence.engine.journal_editor import JournalEditor
from ringfence.engine.ring_job import RingJob
from ringfence.graph.removal import edit, take_back


@pytest.fixture
def see(graph, neo4j):
    """Adds confirmed frauds, searches, and returns each ring's status, size in payments and number of cases."""
    graph.add([])
    job = RingJob(graph.home, neo4j)

    def see(*payments):
        graph.add([event for payment in payments for event in (payment, label(payment.id, 0))])
        job.work()
        cypher = """MATCH (r:Ring)
            RETURN r.ringId AS id, [r.status, COUNT { (r)<-[:PART_OF]-() }, COUNT { (r)-->(:Case) }] AS is"""
        return {row["id"]: row["is"] for row in graph.store.read(cypher)}

    return see


def test_a_ring_keeps_its_id_and_notes_as_it_grows_and_merges(graph, see):
    assert see(*(pay(payer, "x", 100, 0) for payer in "abc")) == {"R1": ["active", 3, 1]}
    graph.store.write("MATCH (r:Ring)<-[m:MEMBER_OF]-() SET r.note = 'mine', m.note = 'mine'")
    assert see(*(pay(payer, "y", 100, 1) for payer in "def"), pay("g", "x", 100, 1)) == {
        "R1": ["active", 4, 1],
        "R2": ["active", 3, 1],
    }
    assert see(pay("x", "y", 350, 2)) == {"R1": ["active", 8, 1], "R2": ["merged", 0, 1]}
    assert graph.one("MATCH (r:Ring {note: 'mine'})<-[m {note: 'mine'}]-() RETURN count(m)") == 4
    assert run_query(graph.store, "ring_freeze_list", {"ring": "R2"}).rows[0]["holding"] == 650


def test_a_ring_that_outlasts_the_search_window_keeps_its_early_payments(graph, see):
    for week in range(10):
        rings = see(*(pay(f"v{week}-{day}", "x", 100, 24 * (7 * week + day)) for day in range(7)))
    assert rings == {"R1": ["active", 70, 1]}
    assert graph.one("MATCH (r:Ring) RETURN r.moneyIn") == 7000


def meanwhile(monkeypatch, change):
    search = ring_job.search_rings
    monkeypatch.setattr(ring_job, "search_rings", lambda *given: (search(*given), change())[0])


def test_no_ring_is_made_of_payments_that_left_neo4j_during_the_search(graph, see, monkeypatch):
    meanwhile(monkeypatch, lambda: edit(graph.store, take_back, list(range(graph.journal.head() + 1))))
    assert see(*(pay(payer, "x", 100, 0) for payer in "abc")) == {}


def test_payments_that_leave_the_journal_during_a_search_are_no_failure(graph, see, monkeypatch):
    def prune():
        graph.add([graph.journal.next_rebuild("retention")])
        with JournalEditor(graph.home) as journal:
            journal.delete(iter(range(journal.head())))

    meanwhile(monkeypatch, prune)
    assert see(*(pay(payer, "x", 100, 0) for payer in "abc")) == {}
    monkeypatch.undo()
    assert see(*(pay(payer, "y", 100, 1) for payer in "def")) == {"R1": ["active", 3, 1]}
