"""The ring finder's own trees: which flows belong to a ring in hindsight, and which belong together."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from ..core.rows import PAYMENT
from ..core.tables import NONE, Array
from ..engine.engine import Engine
from ..engine.model import Model
from ..fusion.learner import fit_folds
from ..fusion.trees import Trees
from ..graph import grouping, hindsight
from ..graph.hindsight import flows_of
from ..graph.index import LiveIndex
from ..graph.rings import SUSPICIOUS
from .acting import batches
from .evasive import evading
from .examples import FOLDS, Examples, choose_examples, time_folds
from .recipe import Recipe

ROUNDS = 2
EVASIVE_HISTORIES = 2
_WEIGHT_OF_COPIES = 0.25  # of all their pairs, over that of the real ones
_FEWEST_OF_EACH = 100
_EFFORT = 0.5


class JudgedFlows(NamedTuple):
    flows: Array
    log_odds: Array
    cases: Array  # zero for a genuine flow, and shared by frauds that were confirmed together
    evasive: Array

    @classmethod
    def of(cls, index: LiveIndex, payments: Array, log_odds: Array, cases: Array, *, evasive: bool) -> JudgedFlows:
        flows = flows_of(index, payments)
        places = np.searchsorted(payments, flows["payment"])
        return cls(flows, log_odds[places], cases[places], np.full(len(flows), evasive))


def _fit(
    descriptions: Array, targets: Array, weights: Array, folds: Array, recipe: Recipe
) -> tuple[Trees, Array] | None:
    outside = [targets[folds != fold] for fold in range(FOLDS)]
    if min(targets.sum(), (~targets).sum()) < _FEWEST_OF_EACH or any(part.all() or not part.any() for part in outside):
        return None
    return fit_folds(descriptions, targets, weights, folds, recipe.seed, _EFFORT * recipe.effort)


def fit_hindsight(flows: Array, log_odds: Array, fraud: Array, recipe: Recipe) -> tuple[dict[str, Trees], Array]:
    """`log_odds` are held out, and so is the suspicion that is returned with the trees."""
    trees, suspicion, chosen = {}, expit(log_odds), hindsight.candidates(flows, log_odds)
    folds = time_folds(fraud)[chosen]
    for round in range(ROUNDS):
        descriptions = hindsight.describe_flows(flows, log_odds, suspicion, chosen)
        fitted = _fit(descriptions, fraud[chosen], np.ones(len(chosen)), folds, recipe)
        if fitted is None:
            break
        trees[f"hindsight{round}"], suspicion[chosen] = fitted[0], expit(fitted[1])
    return trees, suspicion


def _evasive_flows(
    model: Model, rows: Array, examples: Examples, log_odds: Array, random: np.random.Generator
) -> JudgedFlows | None:
    """The examples in a history where the rings evade. Only what that adds is scored anew."""
    if (evaded := evading(rows, random)) is None:
        return None
    (engine := Engine(model)).apply(evaded)
    index, keys = engine.index, rows["key"][rows["kind"] == PAYMENT]
    numbers, odds = index.payment_numbers(keys[examples.payments]), np.full(index.payment_count, np.nan)
    odds[numbers[numbers != NONE]] = log_odds[numbers != NONE]
    every = choose_examples(index, evaded, int(evaded["time"].max()), random, index.payment_count)
    added = every.payments[~np.isin(evaded["key"][evaded["kind"] == PAYMENT][every.payments], keys)]
    for part in batches(flows_of(index, added)["payment"]):
        odds[part] = engine.payments.score(part).log_odds
    kept = ~np.isnan(odds[every.payments])
    return JudgedFlows.of(index, every.payments[kept], odds[every.payments[kept]], every.cases[kept], evasive=True)


def _side_by_side(histories: Sequence[JudgedFlows]) -> JudgedFlows:
    """In time order, with no account in common."""
    joined = JudgedFlows(*map(np.concatenate, zip(*histories, strict=True)))
    places = np.repeat(np.arange(len(histories)), [len(history.flows) for history in histories])
    joined.flows["ends"] = joined.flows["ends"] * len(histories) + places[:, None]
    order = np.argsort(joined.flows["time"], kind="stable")
    return JudgedFlows(*(part[order] for part in joined))


def fit_ring_trees(
    model: Model, index: LiveIndex, rows: Array, examples: Examples, log_odds: Array, recipe: Recipe
) -> dict[str, Trees]:
    """`index` holds `rows`, and `log_odds` are the examples' held-out ones. A hardened history evades already."""
    histories = [JudgedFlows.of(index, examples.payments, log_odds, examples.cases, evasive=False)]
    random = np.random.default_rng(recipe.seed)
    for _ in range(0 if recipe.harden else EVASIVE_HISTORIES):
        histories += filter(None, [_evasive_flows(model, rows, examples, log_odds, random)])
    return _fit_on(*_side_by_side(histories), recipe)


def _fit_on(flows: Array, log_odds: Array, cases: Array, evasive: Array, recipe: Recipe) -> dict[str, Trees]:
    (trees, suspicion), folds = fit_hindsight(flows, log_odds, cases != 0, recipe), time_folds(cases != 0)
    kept = np.flatnonzero(suspicion > SUSPICIOUS)
    pairs = grouping.touching_pairs(flows[kept])
    first, second = cases[kept[pairs >> 1]].T
    together = (first == second) & (first != 0)
    # Labels that come one by one say nothing of which frauds belong together.
    if 2 * together.sum() > ((first != 0) & (second != 0)).sum():
        descriptions = grouping.describe_pairs(flows[kept], suspicion[kept], pairs)
        copied = evasive[earlier := kept[pairs[:, 0] >> 1]]
        # Split payments make many more pairs, which would drown what the real rings teach.
        weights = np.where(copied, _WEIGHT_OF_COPIES * max((~copied).sum(), 1) / max(copied.sum(), 1), 1)
        if fitted := _fit(descriptions, together, weights, folds[earlier], recipe):
            trees["affinity"] = fitted[0]
    return trees
