"""Rings as lasting objects in Neo4j: each keeps its id and its one case as it grows or merges."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ..core import clock, money
from ..cypher import statement
from .ring_profile import Ring
from .store import Store


class StoredRing(NamedTuple):
    suspicion: Mapping[int, float]  # by the seq of each payment
    status: str  # active, or dissolved once its payments were cleared or no longer look suspicious


class Succession(NamedTuple):
    ids: list[str]  # for each ring found
    merged: dict[str, str]
    dissolved: list[str]

    def inherited(self, stored: Mapping[str, StoredRing]) -> dict[str, dict[int, float]]:
        """The stored payments that pass to each ring, from itself and from those that merged into it."""
        payments: dict[str, dict[int, float]] = {id: {} for id in self.ids}
        for id, ring in stored.items():
            payments.get(self.merged.get(id, id), {}).update(ring.suspicion)
        return payments


def stored_rings(store: Store, since: int) -> dict[str, StoredRing]:
    rows = store.read(statement("read_rings"), since=clock.to_datetime(since))
    return {row["id"]: StoredRing(dict(row["payments"]), row["status"]) for row in rows}


def next_ring_number(store: Store) -> int:
    return store.read(statement("last_ring_number"))[0]["number"] + 1


def ring_number(id: str) -> int:
    return int(id.removeprefix("R"))


def succeed(found: Sequence[frozenset[int]], stored: Mapping[str, StoredRing], next_number: int) -> Succession:
    """A stored ring lives on in the found ring that has most of its payments. Where two meet, the older id stays."""
    places = {seq: place for place, seqs in enumerate(found) for seq in seqs}
    ids: dict[int, str] = {}
    merged, dissolved = {}, []
    for id in sorted(stored, key=ring_number):
        overlaps = Counter(places[seq] for seq in sorted(stored[id].suspicion) if seq in places)
        if not overlaps:
            dissolved += [id] * (stored[id].status == "active")
        elif (heir := ids.setdefault(overlaps.most_common(1)[0][0], id)) != id:
            merged[id] = heir
    for place in range(len(found)):
        if place not in ids:
            ids[place], next_number = f"R{next_number}", next_number + 1
    return Succession([ids[place] for place in range(len(found))], merged, dissolved)


def ring_row(id: str, ring: Ring) -> dict[str, Any]:
    def amounts(**minors: int) -> dict[str, float]:
        exact = {f"{name}Minor": minor for name, minor in minors.items()}
        return exact | {name: money.to_float(minor, ring.currency) for name, minor in minors.items()}

    times = [payment.time for payment in ring.payments.values()]
    return {
        "id": id,
        "properties": {
            "number": ring_number(id),
            "status": "active",
            "shape": ring.shape,
            "riskScore": round(ring.risk, 1),
            "size": len(ring.members),
            "payments": len(ring.payments),
            "currency": ring.currency,
            "firstSeen": clock.to_datetime(min(times)),
            "lastSeen": clock.to_datetime(max(times)),
            **amounts(moneyIn=ring.money_in_minor, moneyOut=ring.money_out_minor, moneyInside=ring.money_inside_minor),
        },
        "members": [
            {"account": member.account, "properties": {"role": member.role, **amounts(holding=member.holding_minor)}}
            for member in ring.members
        ],
        "payments": [
            {"seq": seq, "suspicion": round(p, 2)} for seq, p in zip(ring.payments, ring.suspicion, strict=True)
        ],
    }


def write_rings(store: Store, rows: Sequence[dict[str, Any]], succession: Succession) -> None:
    # An account's case follows the alerts that leave a ring, and those that join one.
    touch = statement("touch_account_cases"), [*(row["id"] for row in rows), *succession.merged, *succession.dissolved]
    changes = {
        "write_rings": rows,
        "merge_rings": list(map(list, succession.merged.items())),
        "dissolve_rings": succession.dissolved,
    }
    store.run(
        [touch, *((statement(name), own) for name, own in changes.items()), touch, (statement("value_cases"), [])]
    )
