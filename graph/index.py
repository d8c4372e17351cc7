"""The live graph index: the entity graph in flat arrays, for the authorisation path."""

import numpy as np

from ..core import rows as events
from ..core.tables import CHAIN, NONE, SLOT, Array, find_all, grown, grown_map
from . import layout
from .layout import RESERVED_NODES, UNKNOWN_TIME, Graph
from .updates import apply_rows, stage_rows

_BLANK_NODE = np.array((0, NONE, NONE, NONE, NONE, UNKNOWN_TIME, UNKNOWN_TIME), layout.NODE)
_DTYPES = {
    "nodes": layout.NODE,
    "pairs": layout.PAIR,
    "payments": layout.PAYMENT,
    "sides": layout.SIDE,
    "links": layout.LINK,
    "verdicts": layout.VERDICT,
    "standings": layout.STANDING,
}
_MOST_NODES_PER_EVENT = 5
_MOST_LINKS_PER_EVENT = 3


class LiveIndex:
    def __init__(self) -> None:
        tables = {name: np.zeros(0, _DTYPES.get(name, SLOT if "map" in name else CHAIN)) for name in Graph._fields}
        self.graph = Graph(**tables)._replace(sizes=np.zeros(1, layout.SIZES))
        self.graph.sizes["nodes"] = RESERVED_NODES
        self.graph.sizes["last_label"] = UNKNOWN_TIME
        self._room, self.moments = 0, np.zeros(0, layout.PAYMENT)
        self._reserve(1)

    @property
    def payment_count(self) -> int:
        return int(self.graph.sizes["payments"][0])

    @property
    def payments(self) -> Array:
        return self.graph.payments[: self.payment_count]

    @property
    def parties(self) -> Array:
        """Each payment's payer and payee node."""
        return self.graph.sides["node"][: 2 * self.payment_count].reshape(-1, 2)

    def take(self, rows: Array, *, keep: bool) -> None:
        """Leaves in `moments`, for each payment and session among the rows, what reading the index as of it needs."""
        self._reserve(len(rows))
        self.moments = np.empty(len(rows), layout.PAYMENT)
        (apply_rows if keep else stage_rows)(self.graph, rows, self.moments)
        self._room -= len(rows) * keep

    def present(self, time: int) -> Array:
        rows = np.zeros(1, events.ROW)
        rows["kind"], rows["time"] = events.SESSION, time
        stage_rows(self.graph, rows, moments := np.empty(1, layout.PAYMENT))
        return moments

    def payment_numbers(self, keys: Array) -> Array:
        return find_all(self.graph.payment_map, keys)

    def node_numbers(self, keys: Array) -> Array:
        return find_all(self.graph.node_map, keys)

    def _reserve(self, count: int) -> None:
        if count <= self._room:
            return
        self._room = room = max(count, 4096)
        graph, sizes = self.graph, self.graph.sizes[0]
        nodes, links = sizes["nodes"] + _MOST_NODES_PER_EVENT * room, sizes["links"] + _MOST_LINKS_PER_EVENT * room
        pairs, payments, verdicts, standings, early = (
            int(sizes[name]) + room for name in ("pairs", "payments", "verdicts", "standings", "early")
        )
        self.graph = Graph(
            sizes=graph.sizes,
            node_map=grown_map(graph.node_map, int(nodes)),
            nodes=grown(graph.nodes, nodes, _BLANK_NODE),
            pair_map=grown_map(graph.pair_map, pairs),
            pairs=grown(graph.pairs, pairs),
            payment_map=grown_map(graph.payment_map, payments),
            early_map=grown_map(graph.early_map, early),
            payments=grown(graph.payments, payments),
            sides=grown(graph.sides, 2 * payments),
            payment_chains=grown(graph.payment_chains, 2 * payments),
            link_map=grown_map(graph.link_map, int(links)),
            links=grown(graph.links, links),
            link_chains=grown(graph.link_chains, 2 * links),
            verdicts=grown(graph.verdicts, verdicts),
            verdict_chains=grown(graph.verdict_chains, 2 * verdicts),
            standings=grown(graph.standings, standings),
            standing_chains=grown(graph.standing_chains, standings),
        )
