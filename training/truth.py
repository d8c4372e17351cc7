"""What a backtest is judged against: 1 for fraud, 0 for genuine, NaN for not known."""

from pathlib import Path

import numpy as np

from ..core.cards import masked
from ..core.errors import InvalidInput, RingfenceError
from ..core.fields import as_text, parse_boolean
from ..core.tables import Array
from ..graph.index import LiveIndex
from ..sources.tables import read_rows
from .examples import choose_examples


def truth_from_labels(index: LiveIndex, rows: Array, label_delay: int) -> Array:
    """Payments too recent to have their labels are all left out, or only their frauds would count."""
    matured = int(rows["time"].max()) - label_delay
    examples = choose_examples(index, rows, matured, np.random.default_rng(0), most_genuine=len(rows))
    truth = np.full(index.payment_count, np.nan)
    truth[examples.payments] = examples.fraud
    return np.where(index.payments["time"] < matured, truth, np.nan)


def read_truth(path: Path) -> dict[str, bool]:
    truth = {}
    for line, row in read_rows(path, frozenset(["id", "fraud"])):
        try:
            if isinstance(row, InvalidInput):
                raise row
            if (id := as_text(row.get("id"))) is None:
                raise InvalidInput("id", "is required")
            truth[id] = parse_boolean("fraud", row.get("fraud"))
        except InvalidInput as error:
            raise RingfenceError(masked(f"{path}, line {line}: {error}")) from None
    return truth
