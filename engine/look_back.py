"""Keeps `threatRisk` in Neo4j equal to what the engine would match now, and raises alerts for past sessions."""

import time
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..core import clock
from ..core.events import Link
from ..core.rows import ACCOUNT, DEVICE, IP, LINK, NODE_KINDS, PAYMENT, PROFILE, SESSION, entity_key
from ..core.tables import NONE, Array, Numbering, grown
from ..cypher import statement
from ..fusion.rules import STRONG_THREAT
from ..graph.schema import ENTITIES
from ..graph.store import Store
from ..intel.matching import THING
from .host import EngineHost
from .journal import Entry

LOOK_BACK = 90 * clock.DAY  # before the bank's latest payment or log-in
_DECAY_SECONDS = 30
_NOTICEABLE = 0.5  # of risk
_AT_ONCE = 500


def _things_in(rows: Array) -> Iterator[tuple[Array, Array | int, Array, Array | int]]:
    """Rows, and the kinds, keys and addresses that they name."""
    acts, links = rows[np.isin(rows["kind"], (PAYMENT, SESSION, PROFILE))], rows[rows["kind"] == LINK]
    yield from ((acts, ACCOUNT, acts["payer"], 0), (acts, acts["payee_kind"], acts["payee"], 0))
    yield from ((acts, IP, acts["ip"], acts["address"]), (acts, DEVICE, acts["device"], 0))
    yield from ((links, ACCOUNT, links["payer"], 0), (links, links["payee_kind"], links["payee"], links["address"]))


def _id_in(entry: Entry | None, kind: int, key: int) -> str | None:
    """None while an erasure or an undone import has yet to reach the engine."""
    event = entry and entry.event
    fields = (
        ("account", "value") if isinstance(event, Link) else ("account", "payer", "payee", "merchant", "ip", "device")
    )
    return next((id for field in fields if entity_key(kind, id := getattr(event, field, "")) == key), None)


class Things:
    """All that an indicator could match, each with the first event that named it."""

    def __init__(self) -> None:
        self.numbering, self.table, self.seqs, self.latest = Numbering(), np.zeros(0, THING), np.zeros(0, np.int64), 0

    def take(self, rows: Array) -> Array:
        """Returns the numbers of those that the rows name."""
        touched = []
        for own, kinds, keys, addresses in _things_in(rows):
            things = np.zeros(len(own), THING)
            things["key"], things["address"], things["kind"] = keys, addresses, kinds
            firsts = np.unique(keys, return_index=True)[1]
            firsts = firsts[keys[firsts] != 0]
            new, count = firsts[self.numbering.find(keys[firsts]) == NONE], len(self.numbering)
            self.numbering.add(keys[new])
            self.table, self.seqs = grown(self.table, count + len(new)), grown(self.seqs, count + len(new))
            self.table[count : count + len(new)], self.seqs[count : count + len(new)] = things[new], own["seq"][new]
            touched.append(self.numbering.find(keys[firsts]))
        self.latest = int(rows["time"][np.isin(rows["kind"], (PAYMENT, SESSION))].max(initial=self.latest))
        return np.concatenate(touched)


class LookBack:
    def __init__(self, host: EngineHost, store: Store, things: Things) -> None:
        self._host, self._store, self._things = host, store, things
        self._revision, self._swept_at = 0, 0.0

    def take(self, rows: Array) -> None:
        """The engine has just taken `rows`, and Neo4j has them too."""
        touched, threats = self._things.take(rows), self._host.engine.threats
        if threats.revision == 0:
            return
        touched = touched[threats.match_now(self._things.table[touched], clock.now())[0] > 0]
        if len(touched) or threats.revision != self._revision or time.monotonic() - self._swept_at > _DECAY_SECONDS:
            self._sweep(set(touched.tolist()))
            self._revision, self._swept_at = threats.revision, time.monotonic()

    def _sweep(self, touched: set[int]) -> None:
        things = self._things
        weights, seqs = self._host.engine.threats.match_now(things.table[: len(things.numbering)], clock.now())
        stored = {(row["kind"], row["id"]): row for row in self._store.read(statement("read_matches"))}
        matched, changed = np.flatnonzero(weights).tolist(), list[dict[str, Any]]()
        entries = self._host.journal.at(things.seqs[matched].tolist())
        for number in matched:
            key, _, kind = things.table[number].tolist()
            row = {"kind": NODE_KINDS[kind], "id": _id_in(entries.get(things.seqs[number]), kind, key)}
            if row["id"] is None:
                continue
            old, risk, seq = stored.pop((row["kind"], row["id"]), None), 100 * float(weights[number]), int(seqs[number])
            if number in touched or not old or old["seq"] != seq or abs(old["risk"] - risk) >= _NOTICEABLE:
                changed.append(row | {"seq": seq, "risk": risk, "alerts": risk >= 100 * STRONG_THREAT})
        by_kind, since = defaultdict(list), clock.to_datetime(max(things.latest - LOOK_BACK, 0))
        for row in [*changed, *(row | {"seq": None, "alerts": False} for row in stored.values())]:
            by_kind[row["kind"]].append(row | {"since": since})
        for kind, rows in by_kind.items():
            for start in range(0, len(rows), _AT_ONCE):
                rating = statement("rate_threats", **ENTITIES[kind]._asdict()), rows[start : start + _AT_ONCE]
                self._store.run([rating, (statement("value_cases"), [])])
