"""The ring finder's own trees: which flows belong to a ring in hindsight, and which belong together."""

import numpy as np
from scipy.special import expit

from ..core.tables import Array
from ..fusion.learner import fit_folds
from ..fusion.trees import Trees
from ..graph import grouping, hindsight
from ..graph.rings import SUSPICIOUS
from .examples import FOLDS, time_folds
from .recipe import Recipe

ROUNDS = 2
_FEWEST_OF_EACH = 100
_EFFORT = 0.5


def _fit(descriptions: Array, targets: Array, folds: Array, recipe: Recipe) -> tuple[Trees, Array] | None:
    outside = [targets[folds != fold] for fold in range(FOLDS)]
    if min(targets.sum(), (~targets).sum()) < _FEWEST_OF_EACH or any(part.all() or not part.any() for part in outside):
        return None
    return fit_folds(descriptions, targets, np.ones(len(targets)), folds, recipe.seed, _EFFORT * recipe.effort)


def fit_hindsight(flows: Array, log_odds: Array, fraud: Array, recipe: Recipe) -> tuple[dict[str, Trees], Array]:
    """`log_odds` are held out, and so is the suspicion that is returned with the trees."""
    trees, suspicion, chosen = {}, expit(log_odds), hindsight.candidates(flows, log_odds)
    folds = time_folds(fraud)[chosen]
    for round in range(ROUNDS):
        fitted = _fit(hindsight.describe_flows(flows, log_odds, suspicion, chosen), fraud[chosen], folds, recipe)
        if fitted is None:
            break
        trees[f"hindsight{round}"], suspicion[chosen] = fitted[0], expit(fitted[1])
    return trees, suspicion


def fit_ring_trees(flows: Array, log_odds: Array, cases: Array, recipe: Recipe) -> dict[str, Trees]:
    """`cases` is zero for a genuine flow, and shared by frauds that were confirmed together."""
    (trees, suspicion), folds = fit_hindsight(flows, log_odds, cases != 0, recipe), time_folds(cases != 0)
    kept = np.flatnonzero(suspicion > SUSPICIOUS)
    pairs = grouping.touching_pairs(flows[kept])
    first, second = cases[kept[pairs >> 1]].T
    together = (first == second) & (first != 0)
    # Labels that come one by one say nothing of which frauds belong together.
    if 2 * together.sum() > ((first != 0) & (second != 0)).sum():
        descriptions = grouping.describe_pairs(flows[kept], suspicion[kept], pairs)
        if fitted := _fit(descriptions, together, folds[kept[pairs[:, 0] >> 1]], recipe):
            trees["affinity"] = fitted[0]
    return trees
