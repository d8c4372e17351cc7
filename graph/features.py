"""The graph features of a payment, as a scorer."""

from dataclasses import replace

import numpy as np

from ..core.jit import kernel
from ..core.rows import CASH, MERCHANT
from ..core.scorer import Group, Scorer, Signal, record_of
from ..core.tables import NONE, Array, Record
from . import cluster, flows, sharing, taint
from .cluster import WINDOWS, Cluster, measure_cluster
from .flows import measure_flows
from .index import LiveIndex
from .layout import UNKNOWN_TIME, Graph, is_confirmed
from .sharing import measure_credentials, measure_sharing
from .taint import measure_taint

PARTIES = ("payer", "payee")
_PARTY_SIGNALS = (
    *flows.SIGNALS,
    *sharing.PARTY_SIGNALS,
    *taint.SIGNALS,
    Signal("confirmed", "PARTY is a confirmed fraud account", "flag", "PARTY is not a confirmed fraud account"),
)
_PAYMENT_SIGNALS = (
    Signal("paid_before", "the payer has paid this payee {} times before"),
    Signal("paid_back", "the payee has paid the payer {} times before"),
    Signal("since_paid", "the payer last paid this payee {} ago", "duration", "the payer has never paid this payee"),
    Signal("since_paid_back", "the payee last paid the payer {} ago", "duration", "the payee has never paid the payer"),
    Signal("to_merchant", "the payee is a merchant", "flag", "the payee is not a merchant"),
    Signal("cash", "the payment is in cash", "flag", "the payment is not in cash"),
    Signal("label_age", "the newest fraud label is {} old", "duration", "no fraud has been labelled yet"),
    *sharing.PAYMENT_SIGNALS,
)
_RECORDS = [record_of(signals) for signals in (_PAYMENT_SIGNALS, _PARTY_SIGNALS, cluster.SIGNALS)]


def _variant(signal: Signal, prefix: str, placeholder: str, words: str) -> Signal:
    text, otherwise = (text.replace(placeholder, words) for text in (signal.text, signal.otherwise))
    return replace(signal, code=f"{prefix}_{signal.code}", text=text, otherwise=otherwise)


SIGNALS = (
    *_PAYMENT_SIGNALS,
    *(_variant(signal, party, "PARTY", f"the {party}") for party in PARTIES for signal in _PARTY_SIGNALS),
    *(_variant(signal, f"cluster{n}d", "DAYS", str(n)) for n in cluster.WINDOW_DAYS for signal in cluster.SIGNALS),
)


@kernel
def _measure_pair(graph: Graph, number: int, out: Record) -> None:
    now = graph.payments[number]
    out.paid_before, out.paid_back = now.paid_before, now.paid_back
    if now.last_same_way != NONE and now.paid_before > 0:
        out.since_paid = max(now.time - graph.payments[now.last_same_way].time, 0)
    if now.last_other_way != NONE and now.paid_back > 0:
        out.since_paid_back = max(now.time - graph.payments[now.last_other_way].time, 0)
    if now.last_label != UNKNOWN_TIME:
        out.label_age = max(now.time - now.last_label, 0)
    payer_kind, payee_kind = graph.sides[2 * number].kind, graph.sides[2 * number + 1].kind
    out.to_merchant, out.cash = payee_kind == MERCHANT, payer_kind == CASH or payee_kind == CASH


@kernel
def _measure(graph: Graph, numbers: Array, scratch: Cluster, payments: Array, parties: Array, clusters: Array) -> None:
    for row in range(len(numbers)):
        number, out = numbers[row], payments[row, 0]
        _measure_pair(graph, number, out)
        measure_credentials(graph, graph.payments[number], graph.sides[2 * number].node, out)
        for way in range(2):
            at, party = 2 * number + way, parties[row, way]
            if graph.sides[at].kind != CASH:
                measure_flows(graph, at, party)
                measure_taint(graph, at, party)
                out.shared_between_parties = np.fmax(out.shared_between_parties, measure_sharing(graph, at, party))
                party.confirmed = is_confirmed(graph, graph.sides[at].node, graph.payments[number])
        for place, window in enumerate(WINDOWS):
            measure_cluster(graph, number, window, scratch, clusters[row, place])


class GraphFeatures(Scorer):
    part = "graph_features"
    group: Group = "graph"
    signals = SIGNALS

    def __init__(self) -> None:
        self.index = LiveIndex()
        self._scratch = cluster.new_cluster()

    def take(self, rows: Array, *, keep: bool) -> None:
        self.index.take(rows, keep=keep)

    def measure(self, numbers: Array) -> Array:
        widths = len(_PAYMENT_SIGNALS), len(PARTIES) * len(_PARTY_SIGNALS), len(WINDOWS) * len(cluster.SIGNALS)
        blocks = [np.full((len(numbers), width), np.nan, np.float32) for width in widths]
        views = (block.view(record) for block, record in zip(blocks, _RECORDS, strict=True))
        _measure(self.index.graph, numbers, self._scratch, *views)
        return np.hstack(blocks)
