"""Deletes old payments and sessions from Neo4j, but for the evidence in cases."""

from ..core import clock
from ..core.home import Home
from ..cypher import statement
from ..graph.removal import AT_ONCE, edit, evidence, expire, scan
from ..graph.schema import SCORED
from ..graph.store import Store
from .report_job import withdraw_reports

# With the decisions that came late, and the labels and outcomes whose payment never came.
_EXPIRING = (*(entity.label for entity in SCORED.values()), "Rescore", "Waiting")


def expire_graph(home: Home, store: Store, before: int) -> int:
    """Returns how many events went. It can be cut short, and run again."""
    date, deleted, cases = clock.to_datetime(before), 0, set[str]()
    old = {
        seq
        for label in _EXPIRING
        for (seq,) in scan(store, statement("custody/find_expired", label=label), before=date)
    }
    if old:
        old.difference_update(evidence(store, date))
    seqs = sorted(old)
    for start in range(0, len(seqs), AT_ONCE):
        removed = edit(store, expire, seqs[start : start + AT_ONCE], date)
        deleted, cases = deleted + removed.events, cases | removed.cases
    withdraw_reports(home, store, cases)
    return deleted
