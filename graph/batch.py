"""Turns journaled events into the few UNWIND statements that write them to Neo4j."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from ..core import clock
from ..core.cards import last_four
from ..core.decision import Decision
from ..core.events import Event, Label, Link, ListEdit, Outcome, Payment, Profile, Rescore, Session
from ..cypher import statement
from .schema import ENTITIES, EVENT_LABELS, NO_CURRENCY, Properties, decision_properties, to_properties

_STEPS = (
    "merge_entities",
    "create_events",
    "create_payments",
    "sum_payments",
    "connect_events",
    "merge_uses",
    "merge_customers",
    "update_entities",
    "judge_accounts",
    "revise_payments",
    "decide_payments",
    "rate_entities",
    "raise_alerts",
    "judge_rings",
)
_SESSION_TYPES = {"device": "SESSION_USES_DEVICE", "ip": "USES_IP"}


class Risks(NamedTuple):
    """Each from 0 to 100."""

    score: float
    behavior: float | None
    payer: float | None
    payee: float | None


class Batch:
    def __init__(self) -> None:
        # For each step and variant of its statement, rows by what makes two of them the same.
        self._steps: dict[str, dict[tuple[str, ...], dict[Any, Any]]] = {step: defaultdict(dict) for step in _STEPS}

    def statements(self) -> Iterator[tuple[str, list[Any]]]:
        for step, variants in self._steps.items():
            for (kind, *extra), rows in variants.items():
                label, key = ENTITIES.get(kind, (kind, ""))
                yield (
                    statement(step, label=label, key=key, field="".join(extra), type="".join(extra)),
                    list(rows.values()),
                )

    def add(self, seq: int, event: Event, decision: Decision | None = None, scored: Payment | None = None) -> None:
        """`scored` is the payment that the decision is about."""
        properties = to_properties(seq, event)
        if decision and scored:
            self._decide(scored, decision)
        if isinstance(event, Label) and event.ring:
            self._rows("judge_rings")[event.ring] = properties
        if isinstance(event, Payment):
            return self._add_payment(seq, event, properties | (decision_properties(decision) if decision else {}))
        waits = isinstance(event, Outcome) or (isinstance(event, Label) and event.subject == "transaction")
        self._rows("create_events", EVENT_LABELS[type(event)] + ":Waiting" * waits)[seq] = properties
        if waits:
            self._rows("revise_payments")[properties["transactionId"]] = properties["transactionId"]
        elif isinstance(event, Label):
            self._connect(seq, "ABOUT", "account", event.id)
            self._rows("judge_accounts")[event.id] = event.id
        elif isinstance(event, Link):
            self._connect(seq, "ABOUT", "account", event.account)
            self._use(seq, event.time, event.account, "ABOUT", event.kind, event.value)
        elif isinstance(event, Session):
            self._connect(seq, "SESSION_OF", "account", event.account)
            for kind, relationship in _SESSION_TYPES.items():
                self._use(seq, event.time, event.account, relationship, kind, getattr(event, kind))
        elif isinstance(event, Profile):
            self._own(event.customer, event.account)
            known = ("bank", "internal", "openedAt")
            self._update("account", event.account, {name: properties[name] for name in known if name in properties})
        elif isinstance(event, ListEdit):
            self._connect(seq, "ABOUT", event.kind, event.value)
            self._update(event.kind, event.value, {"listed": event.list, "listedUntil": properties.get("expiresAt")})
        elif isinstance(event, Rescore) and decision:
            self._rows("decide_payments")[seq] = properties | {"properties": decision_properties(decision)}

    def rate(self, payment: Payment, risks: Risks) -> None:
        """Passes a payment's risk on to its parties."""
        payer, payee = {"graphRisk": risks.payer, "behaviorRisk": risks.behavior}, {"graphRisk": risks.payee}
        self._rate("account", payment.payer, payment.time, risks.score, payer)
        self._rate("account", payment.payee, payment.time, risks.score, payee)
        # A busy merchant always has some risky customer, which says nothing of the merchant.
        self._rate("merchant", payment.merchant, payment.time, risks.payee or 0.0, payee)

    def _decide(self, payment: Payment, decision: Decision) -> None:
        if not decision.degraded:
            self.rate(payment, Risks(decision.score, decision.behavior_risk, decision.payer_risk, decision.payee_risk))
        if decision.action in ("review", "block"):
            self._rows("raise_alerts")[payment.key()] = {"id": payment.id, "source": payment.source}

    def _rate(self, kind: str, id: str | None, time: int, score: float, latest: Properties) -> None:
        if id is not None:
            known = {name: risk for name, risk in latest.items() if risk is not None}
            rows = self._rows("rate_entities", kind)
            row = rows.setdefault((id, time // clock.HOUR), {"id": id, "score": score, "latest": {}})
            row.update(score=max(score, row["score"]), latest=row["latest"] | known, date=clock.to_datetime(time))

    def _add_payment(self, seq: int, payment: Payment, properties: Properties) -> None:
        kind, field = ("merchant", "merchant") if payment.merchant else ("account", "payee")
        payee, date = payment.merchant or payment.payee, properties["date"]
        self._name("account", payment.payer)
        self._name(kind, payee)
        self._rows("create_payments", kind, field)[seq] = properties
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
            row = {"account": account, "id": id, "date": clock.to_datetime(time), "lastFour": last_four(id)}
            earliest = self._rows("merge_uses", kind).setdefault((account, id), row)
            earliest["date"] = min(earliest["date"], row["date"])

    def _own(self, customer: str | None, account: str) -> None:
        if customer is not None:
            self._name("customer", customer)
            self._rows("merge_customers")[customer, account] = {"customer": customer, "account": account}

    def _update(self, kind: str, id: str, properties: Properties) -> None:
        self._name(kind, id)
        self._rows("update_entities", kind).setdefault(id, {"id": id, "properties": {}})["properties"].update(
            properties
        )
