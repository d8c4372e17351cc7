"""Turns journaled events into the few UNWIND statements that write them to Neo4j."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from ..core import clock
from ..core.cards import last_four
from ..core.decision import Decision
from ..core.events import (
    SUBJECT_NAMES,
    SUBJECTS,
    Event,
    Indicator,
    Intel,
    Label,
    Link,
    ListEdit,
    Outcome,
    Payment,
    Profile,
    Rescore,
    Scored,
    Session,
    StaffSession,
    Threat,
)
from ..cypher import statement
from .schema import ENTITIES, EVENT_LABELS, NO_CURRENCY, SCORED, Properties, decision_properties, to_properties
from .tallies import count_into
from .threat_rows import threat_row

_STEPS = (
    "merge_entities",
    "create_events",
    "create_payments",
    "sum_payments",
    "sum_accesses",
    "connect_events",
    "merge_uses",
    "merge_customers",
    "update_entities",
    "judge_accounts",
    "revise_payments",
    "judge_sessions",
    "decide_events",
    "rate_entities",
    "add_tallies",
    "raise_alerts",
    "raise_staff_alerts",
    "value_cases",
    "judge_rings",
    "resolve_threats",
    "cite_indicators",
    "relate_threats",
    "warn_of_reports",
)
_SESSION_TYPES = {"device": "SESSION_USES_DEVICE", "ip": "USES_IP"}


class Risks(NamedTuple):
    """Each from 0 to 100."""

    score: float
    behavior: float | None
    payer: float | None
    payee: float | None


class Step(NamedTuple):
    name: str
    kind: str = ""
    detail: str = ""  # a field, or a type of relationship


def step_statement(step: Step) -> str:
    label, key = ENTITIES.get(step.kind) or SCORED.get(step.kind, (step.kind, ""))
    return statement(step.name, label=label, key=key, field=step.detail, type=step.detail)


def _undated(event: Event, properties: Properties) -> Properties:
    (undated := properties.copy()).pop("date")
    return {"properties": undated, "time": event.time}


class Batch:
    def __init__(self) -> None:
        # For each step and variant of its statement, rows by what makes two of them the same.
        self._steps: dict[str, dict[tuple[str, ...], dict[Any, Any]]] = {step: defaultdict(dict) for step in _STEPS}

    def steps(self) -> Iterator[tuple[Step, list[Any]]]:
        for name, variants in self._steps.items():
            for variant, rows in variants.items():
                yield Step(name, *variant), list(rows.values())

    def statements(self) -> Iterator[tuple[str, list[Any]]]:
        return ((step_statement(step), rows) for step, rows in self.steps())

    def add(self, seq: int, event: Event, decision: Decision | None = None, scored: Scored | None = None) -> None:
        """`scored` is the event that the decision is about."""
        properties = to_properties(seq, event)
        if decision and scored:
            self._decide(scored, decision)
            if scored is event:
                properties |= decision_properties(decision)
        if isinstance(event, Label) and event.ring:
            self._rows("judge_rings")[event.ring] = properties
        if isinstance(event, Payment):
            return self._add_payment(seq, event, properties)
        waits = isinstance(event, Outcome) or (isinstance(event, Label) and event.subject == "transaction")
        self._rows("create_events", EVENT_LABELS[type(event)] + ":Waiting" * waits)[seq] = _undated(event, properties)
        if waits:
            self._rows("revise_payments")[properties["transactionId"]] = properties["transactionId"]
        elif isinstance(event, Label) and event.subject in SUBJECTS:
            self._name_event("judge_sessions", event.subject, event)
        elif isinstance(event, Label):
            self._connect(seq, "ABOUT", "account", event.id)
            self._rows("judge_accounts")[event.id] = event.id
        elif isinstance(event, Link):
            self._connect(seq, "ABOUT", "account", event.account)
            self._use(seq, event.time, event.account, "ABOUT", event.kind, event.value)
        elif isinstance(event, Session):
            self._connect(seq, "SESSION_OF", "account", event.account)
            self._name_event("judge_sessions", "session", event)
            for kind, relationship in _SESSION_TYPES.items():
                self._use(seq, event.time, event.account, relationship, kind, getattr(event, kind))
        elif isinstance(event, StaffSession):
            self._add_staff_session(seq, event)
        elif isinstance(event, Intel):
            self._add_intel(event, properties)
        elif isinstance(event, Profile):
            self._own(event.customer, event.account)
            known = ("bank", "internal", "openedAt")
            self._update("account", event.account, {name: properties[name] for name in known if name in properties})
        elif isinstance(event, ListEdit):
            self._connect(seq, "ABOUT", event.kind, event.value)
            self._update(event.kind, event.value, {"listed": event.list, "listedUntil": properties.get("expiresAt")})
        elif isinstance(event, Rescore) and decision:
            self._name_event("decide_events", event.subject, event)["properties"] = decision_properties(decision)

    def suspect(self, session: Session | StaffSession, decision: Decision) -> None:
        """For one that nobody asked about: it gets a score and reasons, but no action."""
        self._decide(session, decision)
        properties = decision_properties(decision) | {"action": None, "shadowAction": None}
        self._name_event("decide_events", decision.subject, session)["properties"] = properties

    def rate(self, event: Scored, risks: Risks) -> None:
        """Passes an event's risk on to its parties."""
        doer, payee = {"graphRisk": risks.payer, "behaviorRisk": risks.behavior}, {"graphRisk": risks.payee}
        if isinstance(event, StaffSession):
            self._rate("employee", event.employee, event.time, risks.score, doer)
        elif isinstance(event, Session):
            self._rate("account", event.account, event.time, risks.score, {"behaviorRisk": risks.behavior})
        else:
            self._rate("account", event.payer, event.time, risks.score, doer)
            self._rate("account", event.payee, event.time, risks.score, payee)
            # A busy merchant always has some risky customer, which says nothing of the merchant.
            self._rate("merchant", event.merchant, event.time, risks.payee or 0.0, payee)

    def _decide(self, event: Scored, decision: Decision) -> None:
        if not decision.degraded:
            self.rate(event, Risks(decision.score, decision.behavior_risk, decision.payer_risk, decision.payee_risk))
        if isinstance(event, Payment) and not decision.rescored:
            count_into(self._rows("add_tallies"), event, decision)
        if decision.raises_alert:
            step = "raise_staff_alerts" if isinstance(event, StaffSession) else "raise_alerts"
            self._name_event(step, SUBJECT_NAMES[type(event)], event)
            self._rows("value_cases")

    def _name_event(self, step: str, subject: str, event: Scored | Label | Rescore) -> Properties:
        row = {"id": event.id, "source": event.source, "subject": subject}
        return self._rows(step, subject).setdefault((event.id, event.source), row)

    def _add_staff_session(self, seq: int, session: StaffSession) -> None:
        date = session.time
        self._connect(seq, "SESSION_OF", "employee", session.employee)
        self._name_event("judge_sessions", "staff_session", session)
        self._update("employee", session.employee, {"department": session.department, "role": session.role})
        for kind, ids in (("account", session.accounts), ("system", session.systems)):
            for id in ids:
                self._name(kind, id)
                blank = {"employee": session.employee, "id": id, "count": 0, "first": date, "last": date}
                total = self._rows("sum_accesses", kind).setdefault((session.employee, id), blank)
                total.update(count=total["count"] + 1, first=min(total["first"], date), last=max(total["last"], date))

    def _add_intel(self, fact: Intel, properties: Properties) -> None:
        seq = properties["seq"]
        if isinstance(fact, Threat):
            self._rows("resolve_threats")[seq] = threat_row(fact, properties)
            if fact.warnings:
                self._rows("warn_of_reports")[fact.id] = fact.id
        elif isinstance(fact, Indicator):
            self._rows("cite_indicators")[seq] = seq
        if not isinstance(fact, Threat | Indicator):
            self._rows("relate_threats")[seq] = {"seq": seq}
        elif "--" in fact.id:  # links to other ids come in the same document, after their ends
            self._rows("relate_threats")[fact.id] = {"id": fact.id}

    def _rate(self, kind: str, id: str | None, time: int, score: float, latest: Properties) -> None:
        if id is not None:
            known = {name: risk for name, risk in latest.items() if risk is not None and not math.isnan(risk)}
            rows = self._rows("rate_entities", kind)
            row = rows.setdefault((id, time // clock.HOUR), {"id": id, "score": score, "latest": {}})
            row.update(score=max(score, row["score"]), latest=row["latest"] | known, time=time)

    def _add_payment(self, seq: int, payment: Payment, properties: Properties) -> None:
        kind, field = ("merchant", "merchant") if payment.merchant else ("account", "payee")
        payee, date = payment.merchant or payment.payee, payment.time
        self._name("account", payment.payer)
        self._name(kind, payee)
        self._rows("create_payments", kind, field)[seq] = _undated(payment, properties)
        self._rows("revise_payments")[payment.id] = payment.id
        if payment.payer is None:
            return
        self._own(payment.customer, payment.payer)
        for credential in ("card", "device", "ip"):
            self._use(seq, payment.time, payment.payer, "MADE_WITH", credential, getattr(payment, credential))
        if payee and payment.amount_minor:
            pair = {"payer": payment.payer, "payee": payee, "currency": payment.currency or NO_CURRENCY}
            blank = {"count": 0, "amountMinor": 0, "first": date, "last": date, "minorUnits": properties["minorUnits"]}
            total = self._rows("sum_payments", kind).setdefault(tuple(pair.values()), pair | blank)
            if "rate" in properties:
                total.update(rate=properties["rate"], baseCurrency=payment.base_currency)
            total["count"] += 1
            total["amountMinor"] += payment.amount_minor
            total["first"], total["last"] = min(total["first"], date), max(total["last"], date)

    def _rows(self, step: str, kind: str = "", *extra: str) -> dict[Any, Any]:
        return self._steps[step][kind, *extra]

    def _name(self, kind: str, id: str | None) -> None:
        if id is not None:
            self._rows("merge_entities", kind)[id] = id

    def _connect(self, seq: int, relationship: str, kind: str, id: str) -> None:
        self._name(kind, id)
        self._rows("connect_events", kind, relationship)[seq] = {"seq": seq, "id": id}

    def _use(self, seq: int, time: int, account: str, relationship: str, kind: str, id: str | None) -> None:
        if id is not None:
            self._connect(seq, relationship, kind, id)
            row = {"account": account, "id": id, "time": time, "lastFour": last_four(id) if kind == "card" else None}
            earliest = self._rows("merge_uses", kind).setdefault((account, id), row)
            earliest["time"] = min(earliest["time"], time)

    def _own(self, customer: str | None, account: str) -> None:
        if customer is not None:
            self._name("customer", customer)
            self._rows("merge_customers")[customer, account] = {"customer": customer, "account": account}

    def _update(self, kind: str, id: str, properties: Properties) -> None:
        self._name(kind, id)
        self._rows("update_entities", kind).setdefault(id, {"id": id, "properties": {}})["properties"].update(
            properties
        )
