"""An investigator's verdict on an account, a payment, a session, a ring or a case becomes labels."""

from typing import Any

from msgspec.structs import replace

from ..core.errors import InvalidInput, NotFound
from ..core.events import SUBJECTS, VICTIM_FRAUD_TYPES, Label
from ..core.fields import Fields, as_list, as_text
from ..core.intake import Intake
from ..cypher import statement
from ..engine.journal import Journal
from ..graph.schema import ENTITIES
from ..graph.store import Store
from .case_file import CaseFile, read_case

JUDGED = ("account", "ring", "case", *SUBJECTS)
MOST_JUDGED = 5_000


def labels_for(verdict: Fields, intake: Intake, journal: Journal, store: Store) -> list[Label]:
    """Unlike a label, a verdict must name something that exists: a typing error would otherwise pass unseen."""
    subject = (as_text(verdict.get("subject")) or "").lower().replace("payment", "transaction")
    if subject not in JUDGED:
        raise InvalidInput("subject", f"must be one of {', '.join(JUDGED)}")
    label = intake.label({**verdict, "subject": "transaction" if subject in ("ring", "case") else subject})
    if label.author is None:
        raise InvalidInput("author", "is required")
    if subject == "ring":
        return _ring_labels(label, verdict, store)
    if subject == "case":
        case = read_case(store, label.id, MOST_JUDGED)
        return _ring_labels(replace(label, id=case.ring.id), verdict, store) if case.ring else _case_labels(label, case)
    if subject in SUBJECTS:
        found = journal.scored(subject, label.source, label.id)[0]
    else:
        found = store.read(statement("find_entity", **ENTITIES["account"]._asdict()), id=label.id)
    if not found:
        raise NotFound(f"There is no {subject} {label.id!r}")
    return [label]


def close_case(verdict: Fields, intake: Intake, store: Store) -> None:
    """Once its labels are journaled."""
    if (as_text(verdict.get("subject")) or "").lower() == "case":
        label = intake.label({**verdict, "subject": "transaction"})
        store.write(statement("close_case"), id=label.id, fraud=label.fraud, author=label.author)


def _case_labels(verdict: Label, case: CaseFile) -> list[Label]:
    """An open case leaves earlier verdicts be. Unless a type says otherwise, a customer is the victim."""

    def fraud_type(subject: str) -> str | None:
        usual = (
            "insider"
            if case.kind == "staff"
            else "takeover"
            if subject == "session" or case.kind == "threat"
            else "scam"
        )
        return (verdict.fraud_type or usual) if verdict.fraud else None

    unjudged = [event for event in case.events if event.fraud is None and case.status == "open"]
    return [
        replace(verdict, subject=event.subject, id=event.id, source=event.source, fraud_type=fraud_type(event.subject))
        for event in unjudged or case.events
    ]


def _ring_labels(verdict: Label, roles: Fields, store: Store) -> list[Label]:
    """Victims' payments are fraud, but victims are never marked."""
    found = store.read(statement("read_ring_for_verdict"), id=verdict.id)
    if not found:
        raise NotFound(f"There is no ring {verdict.id!r}")
    if heir := found[0]["mergedInto"]:
        raise InvalidInput("id", f"{verdict.id} has merged into {heir}. Judge that one")
    victims = {member["accountNumber"] for member in found[0]["members"] if member["role"] == "victim"}
    named = {field: set(as_list(roles.get(field))) for field in ("victims", "not_victims")}
    for field, accounts in named.items():
        if strangers := accounts - {member["accountNumber"] for member in found[0]["members"]}:
            raise InvalidInput(field, f"{min(strangers)!r} is no member of {verdict.id}")
    victims = victims - named["not_victims"] | named["victims"]

    def label(subject: str, id: str, fraud_type: str | None, **more: Any) -> Label:
        fields = {"time": verdict.time, "stamped": verdict.stamped, "fraud": verdict.fraud, "author": verdict.author}
        return Label(
            subject=subject, id=id, fraud_type=fraud_type if verdict.fraud else None, ring=verdict.id, **fields, **more
        )

    def fraud_type(payment: dict[str, Any]) -> str:
        given = [kind for kind in (payment["fraudType"], verdict.fraud_type) if kind]
        if payment["payer"] in victims:
            return next((kind for kind in given if kind in VICTIM_FRAUD_TYPES), "scam")
        return next((kind for kind in given if kind not in VICTIM_FRAUD_TYPES), "laundering")

    def is_judged(member: dict[str, Any]) -> bool:
        """An account that was confirmed for another reason stays as it is, either way."""
        if verdict.fraud:
            return member["accountNumber"] not in victims and not member["fraud"]
        return bool(member["fraud"]) and member["confirmedWithRing"] == verdict.id

    return [
        *(label("transaction", p["transactionId"], fraud_type(p), source=p["source"]) for p in found[0]["payments"]),
        *(
            label("account", member["accountNumber"], member["role"].replace("victim", "mule"))
            for member in found[0]["members"]
            if is_judged(member)
        ),
    ]
