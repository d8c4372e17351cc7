"""Finds columns that give the label away, such as the id of the alert. They were filled in afterwards."""

from collections.abc import Callable, Iterable

import numpy as np

from ..core.rows import (
    ACCOUNT_LABEL,
    GENUINE,
    IS_NUMBER,
    NAMED,
    PAYMENT,
    PAYMENT_LABEL,
    cells_of,
    column_code,
    split_cells,
)
from ..core.tables import Array

GIVES_AWAY = 0.9  # the F1 score of a single cut through the column
_FEWEST_FRAUDS = 10
_OWN_COLUMNS = ("type", "channel", "category", "country")
_MISSING = -1e300


def _best_cut(scores: Array, fraud: Array) -> float:
    """The F1 score of calling everything above some score fraud."""
    if fraud.sum() < _FEWEST_FRAUDS:
        return 0.0
    groups = np.unique(-scores, return_inverse=True)[1]
    caught, called = np.bincount(groups, fraud).cumsum(), np.bincount(groups).cumsum()
    # Where most payments are fraud, calling all of them so would pass.
    cleared = (~fraud).sum() - (called - caught)
    of_frauds, of_others = (
        2 * caught / (called + fraud.sum()),
        2 * cleared / (2 * len(fraud) - called - fraud.sum() + 1),
    )
    return float(np.minimum(of_frauds, of_others).max())


def _as_categories(values: Array, fraud: Array) -> float:
    """Each value's rate of fraud is learned on the earlier half of the frauds' period, and tried on the later."""
    half, groups = int(np.median(np.flatnonzero(fraud))), np.unique(values, return_inverse=True)[1]
    seen, frauds = (np.bincount(groups[:half], weights, groups.max() + 1) for weights in (None, fraud[:half]))
    return _best_cut(np.where(seen, frauds / np.maximum(seen, 1), 0.5)[groups[half:]], fraud[half:])


def _gives_away(values: Array, fraud: Array) -> bool:
    missing = (values == _MISSING).astype(float)
    cuts = (_best_cut(scores, fraud) for scores in (values, -values, missing))
    return _as_categories(values, fraud) >= GIVES_AWAY or any(cut >= GIVES_AWAY for cut in cuts)


def _labelled(rows: Array, kind: int, field: str) -> Array:
    """The keys whose latest label says fraud."""
    labels = rows[np.flatnonzero(rows["kind"] == kind)[::-1]]
    keys, latest = np.unique(labels[field], return_index=True)
    return keys[labels["flag"][latest] != GENUINE]


def without_give_aways(rows: Array, matured: int, attributes: Iterable[str], say: Callable[[str], None]) -> set[str]:
    """The attributes that may be learned from. One of the payments' own columns is blanked in `rows` instead.

    Only payments from before `matured` are looked at, as later frauds may have no label yet.
    """
    is_payment, kept = rows["kind"] == PAYMENT, set(attributes)
    known = rows["time"][is_payment] < matured
    fraud = np.isin(rows["key"][is_payment], _labelled(rows, PAYMENT_LABEL, "key"))
    fraud = (fraud | np.isin(rows["payer"][is_payment], _labelled(rows, ACCOUNT_LABEL, "payer")))[known]
    if fraud.sum() < _FEWEST_FRAUDS:
        return kept
    owners, cells = cells_of(rows, PAYMENT, NAMED)
    codes, numbers = split_cells(cells)
    for name in (*_OWN_COLUMNS, *sorted(kept)):
        if own := name in _OWN_COLUMNS:
            values = rows[name][is_payment].astype(float)
        else:
            values, words = np.full(len(known), _MISSING), codes == column_code(name)
            values[owners[words]] = 1e15 + cells[words].astype(np.uint32)
            counted = codes == column_code(name) | IS_NUMBER
            values[owners[counted]] = numbers[counted]
        if _gives_away(values[known], fraud):
            say(f"The column {name} gives the label away, so it is not learned from.")
            kept.discard(name)
            if own:
                rows[name][is_payment] = 0
    return kept
