"""What a backtest compares the product with."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..core.clock import DAY
from ..core.errors import InvalidInput
from ..core.events import Payment
from ..core.tables import Array
from ..engine.engine import Engine
from ..engine.model import Model
from ..sources.tables import column_name
from .examples import choose_examples
from .recipe import Recipe

_USUAL_SCORE_COLUMNS = ("bank_score", "fraud_score", "risk_score", "score")
# Signal, least value, greatest value.
_RULES = (
    ("amount_over_usual", 3, np.inf),
    ("amount_over_usual", 10, np.inf),
    ("round_amount", 100, np.inf),
    ("hour", 0, 5),
    ("payments_hour", 3, np.inf),
    ("payer_sent_day", 5, np.inf),
    ("payee_received_day", 5, np.inf),
    ("paid_before", 0, 0),
    ("payer_age", 0, 30 * DAY),
    ("payee_age", 0, 30 * DAY),
    ("device_is_new", 1, 1),
    ("usual_country", 0, 0.1),
    ("payee_frauds_received_month", 1, np.inf),
)


def rules_and_regression(rows: Array, cut: int, recipe: Recipe) -> Array:
    """A usual incumbent: rules and the amount, weighed by logistic regression, or counted if there are no labels."""
    from sklearn.linear_model import LogisticRegression

    def hits(payments: Array) -> Array:
        columns = [engine.payments.columns[code] for code in (*(rule[0] for rule in _RULES), "amount")]
        parts = np.array_split(payments, len(payments) // 8192 + 1)
        values = np.concatenate([engine.payments.measure(part)[:, columns] for part in parts])
        least, greatest = np.array([rule[1:] for rule in _RULES]).T
        fired = (values[:, :-1] >= least) & (values[:, :-1] <= greatest)
        return np.column_stack([fired, np.nan_to_num(np.log1p(values[:, -1])) / 10])

    engine = Engine(Model())
    engine.apply(known := rows[rows["time"] < cut])
    examples = choose_examples(engine.index, known, cut - recipe.label_delay, np.random.default_rng(recipe.seed))
    first = engine.index.payment_count
    engine.apply(rows[rows["time"] >= cut])
    tested = hits(np.arange(first, engine.index.payment_count, dtype=np.int32))
    if examples.fraud.all() or not examples.fraud.any():
        return tested.sum(axis=1)
    regression: Any = LogisticRegression(alpha=0.1, max_iter=500).fit(
        hits(examples.payments), examples.fraud, examples.represents
    )
    return regression.decision_function(tested)


def bank_score(payments: Sequence[Payment], column: str | None) -> tuple[str, Array] | None:
    """Its column, and its values. A payment that the bank did not score ranks last."""
    present = {name for payment in payments for name in payment.attributes}
    name = column_name(column) if column else next((name for name in _USUAL_SCORE_COLUMNS if name in present), None)
    if name is None:
        return None
    if name not in present:
        raise InvalidInput(
            "--bank-score", f"no payment after the cut has {column!r}. They have: {', '.join(sorted(present))}"
        )
    try:
        return name, np.array([float(payment.attributes.get(name, "-inf")) for payment in payments])
    except ValueError as error:
        if column:
            raise InvalidInput("--bank-score", str(error)) from None
        return None
