"""Scores the latest traffic with a finished model. Thresholds, usual values and the surrogate tree come from that."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..core.clock import DAY
from ..core.rows import PAYMENT
from ..core.tables import Array
from ..engine.engine import Engine
from ..engine.model import Model
from ..fusion.budget import Traffic
from ..fusion.fusion import Fuser, Fusion
from ..fusion.policy import Budget, Weights
from ..fusion.surrogate import NO_BORDER, Branch, Surrogate
from .acting import batches
from .examples import OUTAGE_SHARE

PERIOD, FEWEST_SCORED, MOST_SCORED = 28 * DAY, 20_000, 300_000
SURROGATE_DEPTH = 4
_BACKGROUND, _MOST_KEPT = 1_000, 100_000
_FEWEST_IN_LEAF = 10


class HeldOut(NamedTuple):
    """A model flatters the payments that it learned from, so for those its folds' scores stand in."""

    payments: Array
    log_odds: Array
    blind: Array  # a random part, which was scored as if labels had stalled
    fixed: Fusion  # the terms that were added afterwards


def with_traffic(model: Model, rows: Array, held_out: HeldOut | None, random: np.random.Generator) -> Model:
    (engine := Engine(model)).apply(rows)
    payments, panel = rows[rows["kind"] == PAYMENT], engine.payments
    count = int(np.clip((payments["time"] > payments["time"].max() - PERIOD).sum(), FEWEST_SCORED, MOST_SCORED))
    numbers, parts = np.arange(len(payments), dtype=np.int32)[-count:], []
    fixed, every = Fuser(held_out.fixed if held_out else model.fusion, panel.signals), count // _MOST_KEPT + 1
    for scores in map(panel.score, batches(numbers)):
        kept = scores.signals[::every].copy(), scores.log_odds[::every]
        parts.append((*kept, np.nan_to_num(scores.components), fixed.contributions(scores.signals).sum(axis=1)))
    signals, log_odds, components, added = map(np.concatenate, zip(*parts, strict=True))
    copies = np.ones(len(numbers), int)
    if held_out:
        inside = held_out.payments >= numbers[0]
        places, learned = held_out.payments[inside] - numbers[0], int("graph_features" not in model.card["without"])
        components[places, learned] += (
            held_out.log_odds[inside] + added[places] - panel.fuser.bias - components[places].sum(1)
        )
        copies[places] = ~held_out.blind[inside] * round(1 / (1 - OUTAGE_SHARE))
    traffic = Traffic(
        np.repeat(components, copies, axis=0).astype(np.float32),
        np.repeat(payments["channel"][numbers], copies),
        signals[random.permutation(len(signals))[:_BACKGROUND]],
    )
    thresholds = traffic.thresholds(panel.fuser.bias, Budget(), Weights())
    fusion = replace(model.fusion, thresholds=thresholds, traffic=traffic, traffic_codes=list(panel.columns))
    # A tree that only asked the networks would explain nothing.
    plain = [signal.code for signal in panel.signals if signal.unit not in ("log_odds", "odds")]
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
