"""Erases people from a home."""

import html
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from ..cases.entities import read_thing
from ..cases.report import report_path
from ..cases.report_job import case_ids, withdraw_reports
from ..core import clock
from ..core.erasures import ANONYMOUS, Erasures
from ..core.errors import Conflict, InvalidInput, NotFound
from ..core.events import ListEdit
from ..core.identifiers import iban_in
from ..core.progress import say
from ..engine.journal_editor import ERASURE
from ..fusion.lists import Lists
from ..graph.anonymising import Person, anonymise, anonymous_cases, find_person
from .custody import Custody


def erase(
    custody: Custody, names: Sequence[str], kinds: Sequence[str], author: str, *, dry_run: bool
) -> dict[str, Any]:
    """All of them, or none. Each name is tried as each of `kinds` in turn."""
    custody.outlet.wait_for_graph()
    erasures = Erasures(custody.home)
    people = [person for name in names if (person := _find(custody, erasures, name, kinds))]
    ids = {id for person in people for id in person.ids}
    # An account whose holders all go at once is nobody else's.
    for account in {account for person in people for account in person.joint_accounts}:
        whole = find_person(custody.store, "account", account, [id for kind, id in ids if kind == "customer"])
        if not whole.other_holders:
            _refuse_if_held(custody, account, whole)
            ids.update(whole.ids)
    counts = {f"{kind}s": sum(own == kind for own, _ in ids) for kind in ("customer", "account")}
    counts["credentials"] = len(ids) - sum(counts.values())
    counts["joint_accounts_kept"] = len({("account", id) for person in people for id in person.joint_accounts} - ids)
    if dry_run:
        return counts
    erasures.add(ids)
    cause = f"of {counts['customers']} customer(s) and {counts['accounts']} account(s)" if ids else "applied again"
    return counts | apply_erasures(custody, cause, author, always=True)


def apply_erasures(custody: Custody, cause: str, author: str, *, always: bool = False) -> dict[str, int]:
    """All that were ever listed, so a run that was cut short is finished by the next."""
    home, journal, store, outlet = custody
    erasures, searched = Erasures(home), journal.head()
    events = journal.erase(erasures)
    if events or always:
        custody.reload(f"{ERASURE} {cause}", author)
    # Until the reload, new decisions could still cite what was not yet changed.
    events += journal.erase(erasures, searched)
    nodes = anonymise(store, erasures, outlet.wait_for_graph())
    withdraw_reports(home, store, anonymous_cases(store) | set(_reports_that_mention(custody, erasures)))
    if not journal.empty_log():
        say("A long read kept the journal's write-ahead log from being emptied. Run: ringfence erase --again")
    return {"events_changed": events, "nodes_changed": nodes}


def _find(custody: Custody, erasures: Erasures, name: str, kinds: Sequence[str]) -> Person | None:
    """None for one who is erased already."""
    if name.startswith(ANONYMOUS):
        raise InvalidInput("CUSTOMER", f"{name!r} is an anonymous name")
    cards = custody.home.cards()
    for kind in kinds:
        if erasures.has(kind, (kind == "account" and iban_in(name.strip())) or cards.scrub(name.strip())):
            return None
        with suppress(NotFound):
            person = find_person(custody.store, kind, read_thing(custody.store, kind, name, cards).id)
            if kind == "account" and person.other_holders:
                holders = ", ".join(map(repr, person.other_holders))
                raise InvalidInput("CUSTOMER", f"{cards.scrub(name)!r} is an account. Name its customer: {holders}")
            _refuse_if_held(custody, cards.scrub(name), person)
            return person
    raise NotFound(f"There is no {' or '.join(kinds)} {cards.scrub(name)!r}. Nobody was erased")


def _refuse_if_held(custody: Custody, name: str, person: Person) -> None:
    if person.holding_cases:
        raise Conflict(f"{name!r} is held by the case {', '.join(person.holding_cases)}. Nobody was erased")
    listed = Lists(custody.journal.all_of(ListEdit).values()).entries
    for kind, id in person.ids:
        edit = listed.get((kind, id))
        if edit and kind != "account" and edit.list == "block" and (edit.expires_at or 2**62) > clock.now():
            raise Conflict(f"Erasing {name!r} would lift the block on the {kind} {id}. Take that off the list first")


def _reports_that_mention(custody: Custody, erasures: Erasures) -> list[str]:
    def mentions(case: str) -> bool:
        try:
            text = html.unescape(report_path(custody.home, case, ".html").read_text(encoding="utf-8"))
        except FileNotFoundError:
            return False
        return erasures.text(text) != text

    return list(filter(mentions, case_ids(custody.store)))
