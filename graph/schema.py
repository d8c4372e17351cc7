"""The graph's labels, keys and indexes, and how an event's fields become a node's properties and come back."""

import math
from functools import cache
from typing import Any, NamedTuple, get_args

from ..core import clock, money
from ..core.decision import Components, Decision, Reason
from ..core.events import (
    SUBJECT_NAMES,
    Event,
    Indicator,
    Label,
    Outcome,
    Payment,
    Rescore,
    Scored,
    Session,
    StaffSession,
    Threat,
    ThreatLink,
)

VERSION = 1
NO_CURRENCY = "XXX"
_PREFIXES = {"attributes": "attr_", "biometrics": "bio_"}

Properties = dict[str, Any]


class Entity(NamedTuple):
    label: str
    key: str


ENTITIES = {
    "customer": Entity("Customer", "customerId"),
    "account": Entity("Account", "accountNumber"),
    "merchant": Entity("Merchant", "merchantId"),
    "card": Entity("Card", "cardToken"),
    "device": Entity("Device", "deviceId"),
    "ip": Entity("IP", "ipAddress"),
    "phone": Entity("Phone", "phoneNumber"),
    "email": Entity("Email", "address"),
    "address": Entity("Address", "address"),
    "employee": Entity("Employee", "employeeId"),
    "system": Entity("System", "systemId"),
}
SCORED = {
    "transaction": Entity("Transaction", "transactionId"),
    "session": Entity("Session", "sessionId"),
    "staff_session": Entity("StaffSession", "sessionId"),
}
THREAT_LABELS = {
    name: name.title().replace("_", "")
    for name in ("report", "malware", "threat_actor", "campaign", "tool", "technique", "vulnerability", "organisation")
}
CAPTIONS = (
    dict([*ENTITIES.values(), *SCORED.values()])
    | dict.fromkeys(THREAT_LABELS.values(), "name")
    | {
        "Indicator": "value",
        "Ring": "ringId",
        "Case": "caseId",
    }
)
UNIQUE = (
    *ENTITIES.values(),
    Entity("Event", "seq"),
    Entity("Ring", "ringId"),
    Entity("Case", "caseId"),
    Entity("Threat", "threatId"),
    Entity("ThreatName", "key"),
    Entity("Tally", "tallyId"),
)
INDEXED = (
    *SCORED.values(),
    Entity("Transaction", "date"),
    Entity("Label", "subjectId"),
    Entity("Indicator", "indicatorId"),
    Entity("Indicator", "imitates"),
    Entity("ThreatLink", "head"),
    Entity("ThreatLink", "tail"),
    Entity("Waiting", "transactionId"),
    Entity("Card", "lastFour"),
    Entity("Tally", "hour"),
    Entity("Profile", "account"),
)
# From which labels, to which.
RELATIONSHIPS = {
    "HAS_ACCOUNT": ("Customer", "Account"),
    "PERFORMS": ("Account", "Transaction"),
    "BENEFITS_TO": ("Transaction", "Account Merchant"),
    "PAID": ("Account", "Account Merchant"),
    "USES": ("Account ThreatActor Campaign Malware", "Card Device IP Phone Email Address Malware Tool Technique"),
    "MADE_WITH": ("Transaction", "Card Device IP"),
    "SESSION_OF": ("Session StaffSession", "Account Employee"),
    "ACCESSED": ("Employee", "Account System"),
    "SESSION_USES_DEVICE": ("Session", "Device"),
    "USES_IP": ("Session", "IP"),
    "MEMBER_OF": ("Account", "Ring"),
    "WAS_MEMBER_OF": ("Account", "Ring"),
    "PART_OF": ("Transaction", "Ring"),
    "MERGED_INTO": ("Ring Case", "Ring Case"),
    "SUBJECT_OF": ("Ring Transaction Account Employee Indicator Report", "Case"),
    "TRIGGERED": ("Transaction Session StaffSession Report", "Case"),
    "MENTIONS": ("Report", "Indicator Malware ThreatActor Campaign Tool Technique Vulnerability Organisation"),
    "INDICATES": ("Indicator", "Malware ThreatActor Campaign Tool"),
    "TARGETS": ("ThreatActor Campaign Malware", "Organisation"),
    "EXPLOITS": ("ThreatActor Malware", "Vulnerability"),
    "MATCHES": ("Indicator", "IP Device Account Phone Email"),
    "NAMES": ("", ""),
    "ABOUT": ("", ""),  # from an event that analysts need not see, to whatever it concerns
}


def _typed(**names: str) -> dict[str, str]:
    return {name: kind for kind, of_kind in names.items() for name in of_kind.split()}


_RISKS = "riskScore graphRisk behaviorRisk threatRisk"
# Those that analysts see, in Bloom's names for their types.
SHOWN_PROPERTIES = {
    "Account": _typed(number=_RISKS, boolean="fraud internal", string="bank listed fraudType", DateTime="openedAt"),
    "Merchant": _typed(number=_RISKS, string="listed"),
    "Card": _typed(string="lastFour listed"),
    "Transaction": _typed(
        number="amount baseAmount score",
        boolean="fraud",
        string="currency action status type channel message",
        array="reasons",
        DateTime="date",
    ),
    "Session": _typed(
        number="score threatRisk", boolean="fraud", string="action channel country", array="reasons", DateTime="date"
    ),
    "StaffSession": _typed(
        number="score megabytes minutes", boolean="fraud", string="action role", array="reasons", DateTime="date"
    ),
    "Employee": _typed(number="riskScore graphRisk behaviorRisk", string="department role"),
    **{label: _typed(number="threatRisk") for label in ("IP", "Device")},
    **{label: _typed(string="externalId source tlp", array="aliases") for label in THREAT_LABELS.values()},
    "Indicator": _typed(
        bigint="confidence", boolean="revoked", string="kind category source tlp", DateTime="seenAt validUntil"
    ),
    "ACCESSED": _typed(bigint="count", DateTime="first last"),
    "Ring": _typed(
        number="riskScore moneyIn moneyOut moneyInside",
        boolean="fraud",
        string="shape status currency",
        DateTime="firstSeen lastSeen",
    ),
    "Case": _typed(number="moneyAtRisk riskScore", string="status kind currency assignee", DateTime="openedAt"),
    "PAID": _typed(number="amount", bigint="count", string="currency", DateTime="first last"),
    "MEMBER_OF": _typed(string="role", number="holding"),
}
DEFINITIONS = (
    *(f"CREATE CONSTRAINT {n}_{key} IF NOT EXISTS FOR (n:{n}) REQUIRE n.{key} IS UNIQUE" for n, key in UNIQUE),
    *(f"CREATE INDEX {n}_{key} IF NOT EXISTS FOR (n:{n}) ON (n.{key})" for n, key in INDEXED),
)

EVENT_LABELS: dict[type, str] = {kind: kind.__name__ for kind in get_args(Event)} | {
    Payment: "Transaction",
    Threat: "ThreatFact",
}
_EVENT_KINDS = {label: kind for kind, label in EVENT_LABELS.items()}
_ID_NAMES = {
    Payment: "transactionId",
    Outcome: "transactionId",
    Rescore: "transactionId",
    Session: "sessionId",
    StaffSession: "sessionId",
    Label: "subjectId",
    Threat: "threatId",
    ThreatLink: "linkId",
    Indicator: "indicatorId",
}
_TIMES = ("opened_at", "expires_at", "seen_at", "valid_from", "valid_until")


@cache
def _property_names(kind: Any) -> dict[str, str]:
    def camel(field: str) -> str:
        first, *rest = field.split("_")
        return first + "".join(word.title() for word in rest)

    names = {field: camel(field) for field in kind.__struct_fields__ if field not in (*_PREFIXES, "time")}
    return names | ({"id": _ID_NAMES[kind]} if kind in _ID_NAMES else {})


def to_properties(seq: int, event: Event) -> Properties:
    properties: Properties = {"seq": seq, "date": clock.to_datetime(event.time)}
    for field, name in _property_names(type(event)).items():
        value = getattr(event, field)
        if value is not None and (value or field not in ("stamped", "unrated")):
            properties[name] = clock.to_datetime(value) if field in _TIMES else value
    for field, prefix in _PREFIXES.items():
        properties |= {prefix + name: value for name, value in getattr(event, field, {}).items()}
    if isinstance(event, Payment):
        units = 10.0 ** money.minor_digits(event.currency)
        properties |= {"amount": event.amount_minor / units, "netMinor": event.amount_minor, "minorUnits": units}
        if event.base_minor:
            value = money.to_float(event.base_minor, event.base_currency)
            properties |= {"baseAmount": value, "rate": value / properties["amount"]}
    elif isinstance(event, Label) and event.subject == "transaction":
        properties["transactionId"] = event.id
    return properties


def from_properties(labels: list[str], properties: Properties) -> Event:
    """`date` comes as microseconds. Whatever investigators added to the node is left out."""
    kind: Any = next(_EVENT_KINDS[label] for label in labels if label in _EVENT_KINDS)
    fields = {field: properties[name] for field, name in _property_names(kind).items() if name in properties}
    for field in _TIMES:
        if field in fields:
            fields[field] = clock.to_micros(fields[field].to_native())
    for field, prefix in _PREFIXES.items():
        if field in kind.__struct_fields__:
            names = sorted(name for name in properties if name.startswith(prefix))
            fields[field] = {name.removeprefix(prefix): properties[name] for name in names}
    return kind(time=properties["date"], **fields)


def decision_properties(decision: Decision) -> Properties:
    edges = decision.subgraph.edges if decision.subgraph else []
    reasons = decision.reasons if decision.is_flagged else []
    properties = {
        "score": decision.score,
        "probability": decision.probability,
        "action": None if decision.rescored else decision.action,
        "calledFor": decision.called_for,
        "shadowAction": None if decision.rescored else decision.shadow_action,
        "policyVersion": decision.policy_version,
        "modelVersion": decision.model_version,
        "degraded": None if decision.rescored else decision.degraded,
        "rescored": decision.rescored or None,
        "behaviorLogOdds": decision.components.behavior,
        "graphLogOdds": decision.components.graph,
        "threatLogOdds": decision.components.threat,
        # The journal has the reasons for the many allowed payments, and `explain` shows them.
        "reasons": [reason.text for reason in reasons] or None,
        "reasonCodes": [reason.code for reason in reasons] or None,
        "evidenceSeqs": [edge.seq for edge in edges] or None,
        "evidenceWeights": [edge.weight for edge in edges] or None,
    }
    return {name: value for name, value in properties.items() if value is not None}


def decision_from(event: Scored, node: Properties) -> Decision | None:
    """As far as the graph has it: with no subgraph, and no weights for its reasons."""
    if "action" not in node:
        return None
    parts = [node.get(f"{group}LogOdds") for group in ("behavior", "graph", "threat")]
    share = node["score"] / 100
    return Decision(
        id=event.id,
        subject=SUBJECT_NAMES[type(event)],
        score=node["score"],
        probability=node.get("probability"),
        action=node["action"],
        components=Components(*parts),
        bias=math.log(share / (1 - share)) - sum(filter(None, parts)) if 0 < share < 1 else 0.0,
        reasons=[Reason(*pair, 0.0) for pair in zip(node.get("reasonCodes", ()), node.get("reasons", ()), strict=True)],
        model_version=node["modelVersion"],
        degraded=node["degraded"],
        called_for=node["calledFor"],
        shadow_action=node.get("shadowAction"),
        policy_version=node["policyVersion"],
    )
