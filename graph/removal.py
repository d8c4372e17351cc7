"""Deletes events from Neo4j, with all that was worked out from them. Each batch leaves the graph whole."""

import time
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from ..core.errors import Unavailable
from ..core.events import CREDENTIAL_KINDS
from ..cypher import statement
from .schema import ENTITIES, SCORED
from .store import Store

AT_ONCE = 1_000
CREDENTIAL_LABELS = "|".join(ENTITIES[kind].label for kind in CREDENTIAL_KINDS)
_ENTITY_LABELS = "|".join(entity.label for entity in ENTITIES.values())
_HOLDS = statement("custody/holds")
_PAUSES_S = (0.1, 0.5, 2)


class Removed(NamedTuple):
    events: int
    cases: set[str]  # that held some of them


def edit[Result](store: Store, change: Callable[..., Result], *arguments: Any) -> Result:
    """`change` gets a transaction that the writer waits for. It is tried again if it deadlocks with the ring search."""

    def attempt() -> Result:
        with store.transaction(write=True) as transaction:
            transaction.run(statement("custody/lock")).consume()
            return change(transaction, *arguments)

    for pause in _PAUSES_S:
        try:
            return attempt()
        except Unavailable:
            time.sleep(pause)
    return attempt()


def scan(store: Store, cypher: str, /, **parameters: Any) -> Iterator[Any]:
    """Rows as they come, for as long as it takes."""
    with store.transaction(timeout_s=0) as transaction:
        yield from transaction.run(cypher, parameters)


def touched_by(transaction: Any, seqs: Sequence[int]) -> dict[str, str | None]:
    """Element ids, each with its case id if it is a case."""
    return dict(transaction.run(statement("custody/find_touched"), seqs=seqs).values())


def recount(transaction: Any, nodes: list[str], orphans: str = CREDENTIAL_LABELS) -> None:
    """The sums among these nodes. Those with one of the labels `orphans` go, if nothing is left of them."""
    for sums in ("payments", "uses", "accesses"):
        transaction.run(statement(f"custody/recount_{sums}"), nodes=nodes).consume()
    transaction.run(statement("custody/delete_orphans", labels=orphans), nodes=nodes).consume()


def evidence(store: Store, before: datetime) -> Iterator[int]:
    """The seqs of the events that cases hold, and of those that their decisions cite."""
    return (seq for (seq,) in scan(store, statement("custody/find_evidence", holds=_HOLDS), before=before))


def expire(transaction: Any, seqs: list[int], before: datetime) -> Removed:
    """With their labels and outcomes. Accounts, owners, rings and cases stay as they were found."""
    seqs = transaction.run(statement("custody/find_expiring", holds=_HOLDS), seqs=seqs, before=before).value()
    nodes, removed = _delete(transaction, seqs)
    recount(transaction, nodes)
    return removed


def take_back(transaction: Any, seqs: list[int]) -> Removed:
    """As if they had never come."""
    nodes, removed = _delete(transaction, seqs)
    _judge_again(transaction, nodes)
    for step in ("custody/recall_profiles", "custody/shrink_rings", "custody/shrink_cases", "value_cases"):
        transaction.run(statement(step), nodes=nodes).consume()
    recount(transaction, nodes, _ENTITY_LABELS)
    return removed


def _delete(transaction: Any, seqs: list[int]) -> tuple[list[str], Removed]:
    touched = touched_by(transaction, seqs)
    count = transaction.run(statement("custody/delete_events"), seqs=seqs).single()[0]
    return list(touched), Removed(count, set(filter(None, touched.values())))


def _judge_again(transaction: Any, nodes: list[str]) -> None:
    found = transaction.run(statement("custody/forget_judgements"), nodes=nodes).values()
    for step, label in (("revise_payments", "Transaction"), ("judge_accounts", "Account")):
        if ids := sorted({id for labels, id, _ in found if label in labels}):
            transaction.run(statement(step), rows=ids).consume()
    for subject in ("session", "staff_session"):
        entity = SCORED[subject]
        rows = [{"id": id, "source": own, "subject": subject} for labels, id, own in found if entity.label in labels]
        if rows:
            transaction.run(statement("judge_sessions", **entity._asdict()), rows=rows).consume()
