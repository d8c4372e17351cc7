"""What the graph knows of a log-in's device and IP address."""

from dataclasses import replace

from ..core.clock import DAY
from ..core.jit import kernel
from ..core.rows import DEVICE, SESSION
from ..core.scorer import Group, Ledger, Signal
from ..core.tables import NONE, Array, Record, find
from . import sharing
from .index import LiveIndex
from .layout import NOBODY, Graph, last_link

_RECENT = DAY


@kernel
def _measure_device(graph: Graph, account: int, now: Record, out: Record) -> None:
    """A first device is not a new one, and a second try does not make a device an old one."""
    side, others, recent = last_link(graph, account, now), 0, False
    for _ in range(sharing.MOST_LINKS):
        if side != NONE:
            link, side = graph.links[side >> 1], graph.link_chains[side].previous
            recent |= link.nodes[1] == now.credentials[1] and now.time - link.time < _RECENT
            others += link.kind == DEVICE and link.nodes[1] != now.credentials[1]
    out.device_is_new, out.device_is_recent = out.device_is_new and (others > 0 or side != NONE), recent and others > 0


@kernel
def _measure(graph: Graph, rows: Array, moments: Array, outs: Array) -> None:
    for at in range(len(rows)):
        account = max(find(graph.node_map, rows[at].payer), NOBODY)
        sharing.measure_credentials(graph, moments[at], account, outs[at])
        if rows[at].device != 0:
            _measure_device(graph, account, moments[at], outs[at])


def _of_account(signal: Signal) -> Signal:
    return replace(
        signal, text=signal.text.replace("payer", "account"), otherwise=signal.otherwise.replace("payer", "account")
    )


class LoginLinks(Ledger):
    part = "graph_features"
    group: Group = "graph"
    signals = (
        *map(_of_account, sharing.CREDENTIAL_SIGNALS),
        Signal("device_is_recent", "the account first used this device within the last day", "flag"),
    )

    def __init__(self, index: LiveIndex) -> None:
        super().__init__()
        self._index = index

    def take(self, rows: Array, *, keep: bool) -> None:
        if (own := rows["kind"] == SESSION).any():
            outs = self.next_places(int(own.sum()), keep=keep)[0]
            _measure(self._index.graph, rows[own], self._index.moments[own], outs)
