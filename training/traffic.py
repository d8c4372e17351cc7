"""Scores the latest traffic with a finished model. Thresholds, usual values and the surrogate tree come from that."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..core.rows import PAYMENT
from ..core.tables import Array
from ..engine.engine import Engine
from ..engine.model import Model
from ..fusion.budget import Traffic
from ..fusion.policy import Budget, Weights
from ..fusion.surrogate import NO_BORDER, Branch, Surrogate
from .acting import SCORED_AT_ONCE

FEWEST_SCORED, MOST_SCORED = 20_000, 100_000
SURROGATE_DEPTH = 4
_BACKGROUND = 1_000
_FEWEST_IN_LEAF = 10


def with_traffic(model: Model, rows: Array, learned_until: int, random: np.random.Generator) -> Model:
    """Payments after `learned_until` are the best guide, as the model took none of them for genuine."""
    (engine := Engine(model)).apply(rows)
    payments, panel = rows[rows["kind"] == PAYMENT], engine.payments
    count = int(np.clip((payments["time"] >= learned_until).sum(), FEWEST_SCORED, MOST_SCORED))
    numbers = np.arange(len(payments), dtype=np.int32)[-count:]
    parts = map(panel.score, np.array_split(numbers, len(numbers) // SCORED_AT_ONCE + 1))
    signals, components = map(np.concatenate, zip(*((part.signals, part.components) for part in parts), strict=True))
    background = signals[random.permutation(len(signals))[:_BACKGROUND]]
    traffic = Traffic(np.nan_to_num(components), payments["channel"][numbers], background)
    thresholds = traffic.thresholds(panel.fuser.bias, Budget(), Weights())
    fusion = replace(model.fusion, thresholds=thresholds, traffic=traffic, traffic_codes=list(panel.columns))
    # A tree that only asked the networks would explain nothing.
    plain = [signal.code for signal in panel.signals if signal.unit not in ("log_odds", "odds")]
    log_odds = panel.fuser.bias + traffic.components.sum(axis=1)
    surrogate = _fit_surrogate(plain, signals[:, [panel.columns[code] for code in plain]], log_odds, thresholds.step_up)
    return replace(model, fusion=fusion, surrogate=surrogate)


def _fit_surrogate(codes: list[str], signals: Array, log_odds: Array, threshold: float) -> Surrogate | None:
    """Fitted on the first half and judged on the second. Flagged payments weigh as much in all as the others."""
    from sklearn.metrics import r2_score
    from sklearn.tree import DecisionTreeRegressor

    flagged, half = log_odds > threshold, len(log_odds) // 2
    if min(flagged[:half].sum(), flagged[half:].sum()) < _FEWEST_IN_LEAF:
        return None
    weights = np.concatenate([np.where(part, 1 / part.sum(), 1 / (~part).sum()) for part in np.split(flagged, [half])])
    fitted = DecisionTreeRegressor(max_depth=SURROGATE_DEPTH, min_samples_leaf=_FEWEST_IN_LEAF, random_state=0)
    guesses = fitted.fit(signals[:half], log_odds[:half], weights[:half]).predict(signals[half:])
    tree: Any = fitted.tree_

    def branch(node: int) -> Branch:
        mean = float(tree.value[node, 0, 0])
        if tree.children_left[node] < 0:
            return Branch(mean)
        border, sides = (
            min(float(tree.threshold[node]), NO_BORDER),
            (tree.children_left[node], tree.children_right[node]),
        )
        return Branch(mean, codes[tree.feature[node]], border, not tree.missing_go_to_left[node], *map(branch, sides))

    agreement = np.average((guesses > threshold) == flagged[half:], weights=weights[half:])
    return Surrogate(
        branch(0), float(agreement), float(r2_score(log_odds[half:], guesses, sample_weight=weights[half:]))
    )
