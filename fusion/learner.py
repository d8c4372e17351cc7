"""Fits CatBoost in folds, so that every training row also gets a score from trees that never saw it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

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


def pooled(members: Sequence[Fitted]) -> Fitted:
    return Fitted(
        average([member.trees for member in members]), np.mean([member.held_out for member in members], axis=0)
    )


def calibrated(
    fitted: Fitted, beside: Array, targets: Array, weights: Array, least: float = 0.0
) -> tuple[Fitted, list[float]]:
    """Platt scaling, folded into the leaves so that contributions still add up.

    `beside` has further held-out opinions. Their weights, from `least` up, are returned, and are part of `held_out`.
    """
    from scipy.optimize import minimize

    columns = np.column_stack([fitted.held_out, beside, np.ones(len(beside))])

    def loss(line: Array) -> tuple[float, Array]:
        log_odds, share = columns @ line, weights / weights.sum()
        return share @ (np.logaddexp(0, log_odds) - targets * log_odds), (share * (expit(log_odds) - targets)) @ columns

    # Held-out scores that are no better than chance must not turn the ranking over.
    bounds = [(0.1, 2), *[(least, 2)] * beside.shape[1], (None, None)]
    line = minimize(loss, np.eye(len(bounds))[0], jac=True, bounds=bounds, tol=1e-12).x
    return Fitted(fitted.trees.scaled(float(line[0]), float(line[-1])), columns @ line), line[1:-1].tolist()
