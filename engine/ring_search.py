"""Ring finding on an engine's payments, for the service and for backtests."""

import numpy as np

from ..core.rows import GENUINE, PAYMENT_LABEL
from ..core.tables import NONE, Array
from ..graph.hindsight import flows_of
from ..graph.index import LiveIndex
from ..graph.rings import FoundRing, find_rings
from .engine import Engine


class PaymentLabels:
    """Each payment's latest label. The index keeps frauds only, and a ring must also respect what was cleared."""

    def __init__(self, rows: Array) -> None:
        self._keys, self._fraud = np.zeros(0, np.uint64), np.zeros(0, bool)
        self.take(rows)

    def take(self, rows: Array) -> None:
        if len(labels := rows[rows["kind"] == PAYMENT_LABEL][::-1]):
            self._keys, latest = np.unique(np.concatenate([labels["key"], self._keys]), return_index=True)
            self._fraud = np.concatenate([labels["flag"] != GENUINE, self._fraud])[latest]

    def by_number(self, index: LiveIndex) -> Array:
        labels, numbers = np.full(index.payment_count, np.nan), index.payment_numbers(self._keys)
        labels[numbers[numbers != NONE]] = self._fraud[numbers != NONE]
        return labels


def search_rings(engine: Engine, payments: Array, log_odds: Array, labels: PaymentLabels) -> list[FoundRing]:
    """`log_odds` go by payment number."""
    flows = flows_of(engine.index, payments)
    known = labels.by_number(engine.index)[flows["payment"]]
    return find_rings(engine.index, flows, log_odds[flows["payment"]], known, engine.model.ring_model)
