"""Names the engine's evidence: from sequence numbers to the accounts, payments, credentials and reports in Neo4j."""

import ipaddress
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ..core import clock, money
from ..core.addresses import address_number, range_number
from ..core.decision import Edge, Node, Subgraph
from ..core.events import Event, Indicator, Link, Payment, Scored, Session, StaffSession
from ..core.rows import NODE_KINDS
from ..core.scorer import ACCESS_EDGE, PAYMENT_EDGE, THREAT_EDGE
from ..graph.schema import ENTITIES, EVENT_LABELS
from .journal import Entry

Evidence = Sequence[tuple[int, int, float]]
_Tie = tuple[Node, Node, str, tuple[Any, ...]]
_CASH = Node("Cash", "Cash", "cash")
_MOST_ACCESSES = 6


def _labelled(label: str, key: str) -> Node:
    return Node(f"{label}:{key}", label, key)


def _node(kind: str, key: str | None) -> Node:
    return _labelled(ENTITIES[kind].label, key) if key else _CASH


def _parties(event: Scored) -> list[Node]:
    if isinstance(event, Payment):
        payee = _node("merchant", event.merchant) if event.merchant else _node("account", event.payee)
        return [_node("account", event.payer), payee]
    return [_node("account", event.account) if isinstance(event, Session) else _node("employee", event.employee)]


def _ties(scored: Scored, event: Event, kind: int) -> Iterator[_Tie]:
    if kind == PAYMENT_EDGE and isinstance(event, Payment):
        payer, payee = _parties(event)
        yield payer, payee, "PAID", (event.id, money.to_text(event.amount_minor, event.currency), event.currency)
    elif kind == ACCESS_EDGE and isinstance(event, StaffSession):
        own = scored.accounts if isinstance(scored, StaffSession) else [_parties(scored)[0].key]
        for account in sorted(set(own).intersection(event.accounts))[:_MOST_ACCESSES]:
            yield _node("employee", event.employee), _node("account", account), "ACCESSED", ()
    elif isinstance(event, Link):
        yield _node("account", event.account), _node(event.kind, event.value), "USES", ()
    elif isinstance(event, Payment | Session):
        name = NODE_KINDS[kind] if getattr(event, NODE_KINDS[kind]) else "ip"
        if credential := getattr(event, name):
            yield _parties(event)[0], _node(name, credential), "USES", ()


def _covers(indicator: Indicator, node: Node) -> bool:
    if indicator.kind != "cidr" or node.label != "IP":
        return node.key == indicator.value
    first, free = range_number(indicator.value)
    return address_number(node.key) >> free == first >> free and (":" in node.key) == (
        ipaddress.ip_network(indicator.value).version == 6
    )


def _threat_path(scored: Payment | Session, indicator: Indicator, known: list[Node]) -> Iterator[_Tie]:
    """From the event, through what the indicator matches, to the report."""
    own, found = _labelled(EVENT_LABELS[type(scored)], scored.id), _labelled("Indicator", indicator.value)
    used = [_node(name, id) for name in ("ip", "device", "card") if (id := getattr(scored, name, None))]
    matched = next((node for node in (*used, *_parties(scored), *known) if _covers(indicator, node)), own)
    if isinstance(scored, Payment):
        payer, payee = _parties(scored)
        yield from ((payer, own, "PERFORMS", ()), (own, payee, "BENEFITS_TO", ()))
        yield from [(own, matched, "MADE_WITH", ())] if matched in used else ()
    else:
        yield own, _parties(scored)[0], "SESSION_OF", ()
        yield from (
            [(own, matched, "USES_IP" if matched.label == "IP" else "SESSION_USES_DEVICE", ())]
            if matched in used
            else ()
        )
    yield found, matched, "MATCHES", ()
    yield _labelled("Report", indicator.shown_title), found, "MENTIONS", ()


def build_subgraph(scored: Scored, seq: int | None, evidence: Evidence, entries: Mapping[int, Entry]) -> Subgraph:
    """`seq` is the event's own, unless this is a dry run."""
    nodes, edges = {node.id: node for node in _parties(scored)}, list[Edge]()
    for edge_seq, kind, weight in sorted(evidence, key=lambda edge: edge[1] == THREAT_EDGE):
        if edge_seq not in entries:  # its import is being undone
            continue
        event = entries[edge_seq].event
        if isinstance(event, Indicator) and not isinstance(scored, StaffSession):
            ties = list(_threat_path(scored, event, list(nodes.values())))
        else:
            ties = list(_ties(scored, event, kind))
        for source, target, relationship, details in ties:
            nodes |= {source.id: source, target.id: target}
            own = kind == THREAT_EDGE and relationship not in ("MATCHES", "MENTIONS")
            place = (seq or 0, clock.to_iso(scored.time)) if own else (edge_seq, clock.to_iso(event.time))
            edges.append(Edge(source.id, target.id, relationship, *place, weight / len(ties), *details))
            if kind == ACCESS_EDGE and isinstance(scored, StaffSession):
                edges.append(
                    Edge(_parties(scored)[0].id, target.id, relationship, seq or 0, clock.to_iso(scored.time), 0.0)
                )
    edges.sort(key=lambda edge: -edge.weight)
    seqs = sorted(({edge.seq for edge in edges} | {seq or 0}) - {0})
    return Subgraph(
        list(nodes.values()), edges, f"MATCH path = (event:Event)--() WHERE event.seq IN {seqs} RETURN path"
    )
