"""Chooses the earlier edges behind a score, and says what the signals would have been without them."""

import heapq
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..core.rows import PAYMENT
from ..core.scorer import PAYMENT_EDGE, Grounds
from ..core.tables import NONE, Array
from ..graph.evidence import FeatureEvidence
from .engine import Engine
from .panel import Panel, Scores

MOST_EDGES = 25
_LEAST_CLAIM = 0.08  # of the strongest


class Citation(NamedTuple):
    seq: int
    kind: int
    weight: float
    number: int = NONE  # of the payment or link in the index, unless only a scorer's grounds name it


class Citer:
    def __init__(self, engine: Engine) -> None:
        self._engine, self._features = engine, FeatureEvidence(engine.index, engine.payments.signals)
        self.of_gnn = [engine.payments.columns[signal.code] for signal in engine.gnn.signals] if engine.gnn else []

    def cite(
        self, panel: Panel, number: int, grounds: dict[str, Grounds], strength: Array, flagged: bool
    ) -> list[Citation]:
        """`strength` is each signal's part in the reasons."""
        weights: dict[tuple[int, int], float] = defaultdict(float)
        for code, (_, edges) in grounds.items():
            for edge in edges if strength[panel.columns[code]] else ():
                weights[edge] += float(strength[panel.columns[code]]) / len(edges)
        named, numbers = set(weights), {}  # such as the path to a report, which must not be crowded out
        graph, claims = self._engine.index.graph, defaultdict(float)
        for earlier, kind, weight, bearing in self._in_graph(number, strength) if panel.kind == PAYMENT else ():
            edge = int((graph.payments if kind == PAYMENT_EDGE else graph.links)["seq"][earlier]), kind
            weights[edge] += weight
            claims[edge] += weight * bearing
            numbers[edge] = earlier
        # An investigator reads a flagged payment's edges as accusations, so the faint ones are left out.
        least = _LEAST_CLAIM * max(claims.values(), default=0) * flagged
        kept = (edge for edge in weights if edge in named or claims[edge] >= least)
        chosen = heapq.nlargest(MOST_EDGES, kept, key=lambda edge: (edge in named, weights[edge]))
        return [Citation(*edge, weights[edge], numbers.get(edge, NONE)) for edge in chosen]

    def without(self, scores: Scores, grounds: dict[str, Grounds], citations: Sequence[Citation]) -> Scores:
        """The first event, scored again with those edges out of the graph."""
        panel, signals = scores.panel, scores.signals[:1].copy()
        if indexed := [citation for citation in citations if citation.number != NONE]:
            payments = [citation.number for citation in indexed if citation.kind == PAYMENT_EDGE]
            links = [citation.number for citation in indexed if citation.kind != PAYMENT_EDGE]
            signals = self._engine.signals_without(int(scores.numbers[0]), payments, links)
        cited = {citation[:2] for citation in citations}
        for code, (_, edges) in grounds.items():
            if cited.intersection(edges):
                signals[0, panel.columns[code]] = np.nan
        return panel.fuse(scores.numbers[:1], signals)

    def _in_graph(self, number: int, strength: Array) -> list[tuple[int, int, float, float]]:
        """Each edge's number, kind, weight and bearing."""
        flows = self._features.edges(number, strength, of_flows=True)
        if self._engine.gnn and (of_network := strength[self.of_gnn].sum()) > 0:
            rises = {earlier: rise for earlier, rise in self._engine.gnn.attribute(number).items() if rise > 0}
            total = sum(rises.values())
            flows += [(earlier, PAYMENT_EDGE, float(of_network * rise / total)) for earlier, rise in rises.items()]
        bearings = self._features.bearing(number, np.array([edge[0] for edge in flows], int)).tolist()
        lasting = [(*edge, 1.0) for edge in self._features.edges(number, strength, of_flows=False)]
        return [(*edge, bearing) for edge, bearing in zip(flows, bearings, strict=True)] + lasting
