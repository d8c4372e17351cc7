"""What the labels so far say of an engine's payments."""

import numpy as np

from ..core.clock import DAY
from ..core.rows import GENUINE
from ..core.tables import NEVER, NONE, Array
from ..graph.index import LiveIndex
from .model import Model

_USUAL_DELAY_DAYS = 7


def truth_so_far(index: LiveIndex, numbers: Array) -> Array:
    """1 for fraud, as training counts it, and 0 for the rest. NaN where no label can come, or none is needed."""
    graph, payments = index.graph, index.graph.payments
    standing = graph.nodes["standing"][graph.sides["node"][2 * numbers]]
    by_fraudster = (standing != NONE) & graph.standings["confirmed"][standing]
    unnoticed = by_fraudster & (payments["time"][numbers] < graph.standings["time"][standing])
    labelled = (verdict := payments["verdict"][numbers]) != NONE
    fraud = np.where(labelled, graph.verdicts["flag"][verdict] != GENUINE, unnoticed)
    return np.where(~fraud & ~labelled & (by_fraudster | (payments["void_at"][numbers] != NEVER)), np.nan, fraud)


def latest_label(index: LiveIndex) -> int:
    return int(index.graph.sizes["last_label"][0])


def matured_before(index: LiveIndex, model: Model, now: int) -> int:
    """Only a label shows that their feed is alive, and so that its silence on the other payments means something."""
    return min(latest_label(index), now) - round(model.card.get("label_delay_days", _USUAL_DELAY_DAYS) * DAY)
