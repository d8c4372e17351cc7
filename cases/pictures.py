"""A query's answer as a drawing. Payment nodes become arrows."""

from collections.abc import Iterable
from typing import Any

from neo4j.graph import Node, Relationship

from ..core.errors import RingfenceError
from ..graph.drawing import Arrow, Dot, draw
from ..graph.schema import CAPTIONS

MOST_DRAWN = 500


def _dot(node: Node) -> Dot:
    label = next((label for label in CAPTIONS if label in node.labels), min(node.labels, default=""))
    return Dot(str(node.get(CAPTIONS.get(label, ""), label)), label)


def _amount(element: Any) -> str:
    return f"{element['amount']:,.2f}" if isinstance(element.get("amount"), float) else ""


def draw_elements(elements: Iterable[Node | Relationship]) -> str:
    unique = {(isinstance(element, Node), element.element_id): element for element in elements}.values()
    links: list[Any] = [element for element in unique if isinstance(element, Relationship)]
    nodes: dict[str, Any] = {end.element_id: end for link in links for end in link.nodes}
    nodes |= {element.element_id: element for element in unique if isinstance(element, Node)}
    if not 0 < len(nodes) <= MOST_DRAWN:
        raise RingfenceError(f"A drawing needs from 1 to {MOST_DRAWN} nodes, and the answer has {len(nodes):,}")
    payers = {link.end_node.element_id: link.start_node.element_id for link in links if link.type == "PERFORMS"}
    payees = {link.start_node.element_id: link.end_node.element_id for link in links if link.type == "BENEFITS_TO"}
    whole = sorted(payers.keys() & payees.keys(), key=lambda id: (str(nodes[id].get("date")), id))
    arrows = [Arrow(payers[id], payees[id], _amount(nodes.pop(id))) for id in whole]
    for link in links:
        source, target = (end.element_id for end in link.nodes)
        if source in nodes and target in nodes:
            arrows.append(Arrow(source, target, _amount(link) or link.get("role") or link.type))
    return draw({id: _dot(node) for id, node in nodes.items()}, arrows)
