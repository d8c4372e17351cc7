"""Names the engine's evidence: from sequence numbers to the accounts, payments and credentials in Neo4j."""

from collections.abc import Mapping, Sequence

from ..core import clock, money
from ..core.decision import Edge, Node, Subgraph
from ..core.events import Link, Payment, Session
from ..core.rows import NODE_KINDS
from ..graph.evidence import PAYMENT_EDGE
from ..graph.schema import ENTITIES
from .journal import Entry

_CASH = Node("Cash", "Cash", "cash")


def _node(kind: str, key: str | None) -> Node:
    return Node(f"{ENTITIES[kind].label}:{key}", ENTITIES[kind].label, key) if key else _CASH


def _parties(payment: Payment) -> tuple[Node, Node]:
    payee = _node("merchant", payment.merchant) if payment.merchant else _node("account", payment.payee)
    return _node("account", payment.payer), payee


def build_subgraph(
    payment: Payment, seq: int | None, evidence: Sequence[tuple[int, int, float]], entries: Mapping[int, Entry]
) -> Subgraph:
    """`seq` is the payment's own, unless this is a dry run."""
    nodes, edges = {node.id: node for node in _parties(payment)}, []
    for edge_seq, kind, weight in evidence:
        event = entries[edge_seq].event
        assert isinstance(event, Payment | Session | Link)
        if kind == PAYMENT_EDGE and isinstance(event, Payment):
            ends, relationship = _parties(event), "PAID"
            details = event.id, money.to_text(event.amount_minor, event.currency), event.currency
        else:
            account = event.payer if isinstance(event, Payment) else event.account
            credential = event.value if isinstance(event, Link) else getattr(event, NODE_KINDS[kind])
            ends, relationship, details = (_node("account", account), _node(NODE_KINDS[kind], credential)), "USES", ()
        nodes |= {node.id: node for node in ends}
        edges.append(Edge(ends[0].id, ends[1].id, relationship, edge_seq, clock.to_iso(event.time), weight, *details))
    seqs = sorted({edge.seq for edge in edges} | ({seq} if seq else set()))
    return Subgraph(
        list(nodes.values()), edges, f"MATCH path = (event:Event)--() WHERE event.seq IN {seqs} RETURN path"
    )
