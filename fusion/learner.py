"""Fits CatBoost in folds, so that every training row also gets a score from trees that never saw it."""

from typing import Any, NamedTuple

import numpy as np

from ..core.tables import Array
from .trees import Trees, average, from_catboost

DEPTH = 6
TREES_PER_FOLD = 400


class Fitted(NamedTuple):
    trees: Trees
    held_out: Array  # log-odds


def fit_catboost(values: Array, targets: Array, weights: Array, seed: int, trees: int) -> Any:
    from catboost import CatBoostClassifier

    model = CatBoostClassifier(
        iterations=trees,
        depth=DEPTH,
        learning_rate=min(16 / trees, 0.2),
        l2_leaf_reg=10,
        rsm=0.3,
        border_count=63,
        boost_from_average=True,
        random_seed=seed,
        verbose=False,
        allow_writing_files=False,
    )
    return model.fit(values, targets, sample_weight=weights / weights.mean())


def fit_folds(values: Array, targets: Array, weights: Array, folds: Array, seed: int, effort: float = 1.0) -> Fitted:
    members, held_out = [], np.zeros(len(values))
    for fold in np.unique(folds).tolist():
        seen = folds != fold
        model = fit_catboost(values[seen], targets[seen], weights[seen], seed + fold, round(TREES_PER_FOLD * effort))
        members.append(from_catboost(model, DEPTH))
        held_out[~seen] = members[-1].log_odds(values[~seen])
    return Fitted(average(members), held_out)


def calibrated(fitted: Fitted, targets: Array, weights: Array) -> Fitted:
    """Platt scaling, folded into the leaves so that contributions still add up."""
    from sklearn.linear_model import LogisticRegression

    line: Any = LogisticRegression().fit(fitted.held_out[:, None], targets, weights)
    # Held-out scores that are no better than chance must not turn the ranking over.
    slope = max(float(line.coef_[0, 0]), 0.1)
    shift = float(line.intercept_[0] + (line.coef_[0, 0] - slope) * np.average(fitted.held_out, weights=weights))
    return Fitted(fitted.trees.scaled(slope, shift), fitted.held_out * slope + shift)
