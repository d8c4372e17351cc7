"""Finds a person in Neo4j, and applies the list of erasures to all that it holds."""

from collections.abc import Sequence
from typing import Any, NamedTuple, get_args

from ..core.decision import Decision
from ..core.erasures import ANONYMOUS, Erasures
from ..core.events import CREDENTIAL_KINDS, Event, ListEdit
from ..core.progress import say, throttled
from ..cypher import statement
from .removal import AT_ONCE, CREDENTIAL_LABELS, edit, recount, scan, touched_by
from .schema import CAPTIONS, ENTITIES, Properties, to_properties
from .store import Store

_PERSONAL = ("account", "customer")
_CAME_TO_NOTHING = ("dismissed", "dissolved", "merged")
# An event's properties that Ringfence writes, in lower case.
_OF_EVENTS = sorted(
    {field.replace("_", "") for kind in (*get_args(Event), Decision) for field in kind.__struct_fields__}
    | {"transactionid", "sessionid", "subjectid", "reasoncodes"}
)


class Person(NamedTuple):
    ids: list[tuple[str, str]]  # by kind: all that is theirs alone
    joint_accounts: list[str]
    other_holders: list[str]
    holding_cases: list[str]


def find_person(store: Store, kind: str, id: str, leaving: Sequence[str] = ()) -> Person:
    """By a customer or an account that is there. The customers that are `leaving` count as erased."""
    cypher = statement("custody/find_person", **ENTITIES[kind]._asdict())
    (found,) = store.read(cypher, id=id, anonymous=ANONYMOUS, leaving=list(leaving))
    ids = [(kind, id), *(("account", account) for account in found["accounts"])]
    for credential in found["credentials"]:
        kinds = (own for own in CREDENTIAL_KINDS if ENTITIES[own].label in credential["labels"])
        ids += [(own, credential["properties"][ENTITIES[own].key]) for own in kinds]
    customers = [id] if kind == "customer" else []
    cases = store.read(statement("custody/find_cases"), accounts=found["accounts"], customers=customers)
    holding = sorted({case["id"] for case in cases if case["status"] not in _CAME_TO_NOTHING})
    return Person(list(dict.fromkeys(ids)), found["joint"], found["others"], holding)


def anonymous_cases(store: Store) -> set[str]:
    """Those in which an erased person has a part."""
    erased = {f"{kind}s": [id for id in _ids_of(store, kind) if id.startswith(ANONYMOUS)] for kind in _PERSONAL}
    return {case["id"] for case in store.read(statement("custody/find_cases"), **erased)}


def _ids_of(store: Store, kind: str) -> list[str]:
    return [id for (id,) in scan(store, statement("custody/read_ids", **ENTITIES[kind]._asdict())) if id]


def anonymise(store: Store, erasures: Erasures, through: int) -> int:
    """Returns how many nodes changed. It can be cut short, and run again."""
    report, patches = throttled(lambda seq: say(f"Searching Neo4j: {seq:,} of {through:,} events")), []
    for seq, event in store.history(through):
        if (erased := erasures.event(event)) != event:
            patches.append(_patch(seq, event, erased))
        report(seq)
    for start in range(0, len(patches), AT_ONCE):
        edit(store, _patch_events, patches[start : start + AT_ONCE])
    moved = [(kind, id) for kind in _PERSONAL for id in _ids_of(store, kind) if erasures.has(kind, id)]
    edit(store, _move, erasures, moved)
    store.write(statement("custody/delete_threat_cases"), anonymous=ANONYMOUS)
    store.run([(statement("custody/patch_nodes"), texts := _texts(store, erasures))])
    return len(patches) + len(moved) + len(texts)


def _patch(seq: int, event: Event, erased: Event) -> Properties:
    old, new = to_properties(seq, event), to_properties(seq, erased)
    changes = {name: new.get(name) for name in old | new if old.get(name) != new.get(name)}
    # An event loses all of its credentials or none.
    unlinked = (
        "value" in changes
        if isinstance(event, ListEdit)
        else not changes.keys().isdisjoint(("value", *CREDENTIAL_KINDS))
    )
    return {"seq": seq, "properties": changes, "unlinked": unlinked}


def _patch_events(transaction: Any, patches: list[Properties]) -> None:
    nodes = list(touched_by(transaction, [patch["seq"] for patch in patches if patch["unlinked"]]))
    transaction.run(statement("custody/patch_events", labels=CREDENTIAL_LABELS), rows=patches).consume()
    recount(transaction, nodes)


def _move(transaction: Any, erasures: Erasures, ids: list[tuple[str, str]]) -> None:
    touched: set[str] = set()
    for kind, id in ids:
        move = statement("custody/move_entity", **ENTITIES[kind]._asdict())
        touched.update(*transaction.run(move, old=id, new=erasures.name(kind, id)).value())
    recount(transaction, list(touched))


def _texts(store: Store, erasures: Erasures) -> list[Properties]:
    known, rows = {"ids": [key.lower() for key in CAPTIONS.values()], "ofEvents": _OF_EVENTS}, []
    for node, key, value in scan(store, statement("custody/read_free_text"), **known):
        if (erased := erasures.text(value) if isinstance(value, str) else list(map(erasures.text, value))) != value:
            rows.append({"node": node, "properties": {key: erased}})
    for node, reasons, own in scan(store, statement("custody/read_threat_reasons"), anonymous=ANONYMOUS):
        if (erased := [erasures.reason(reason, own) for reason in reasons]) != reasons:
            rows.append({"node": node, "properties": {"reasons": erased}})
    return rows
