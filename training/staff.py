"""The staff model. Fixed weights need no labels, and CatBoost joins them once there are enough."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from ..behavior.autoencoder import Autoencoder
from ..behavior.staff_networks import DAYS, StaffNetworks, staff_steps
from ..core.descent import optimise
from ..core.rows import GENUINE, STAFF, STAFF_LABEL
from ..core.tables import Array
from ..core.teams import Combiner, Team
from ..engine.engine import Engine
from ..engine.model import Model
from ..engine.panel import Panel
from ..fusion import defaults
from ..fusion.budget import Thresholds
from ..fusion.fusion import Curve, Fuser, Fusion
from ..fusion.learner import calibrated, fit_folds
from .examples import FOLDS, time_folds
from .recipe import Recipe

FEWEST_SESSIONS = 200
FEWEST_INSIDER_SESSIONS = 30
_MOST_SESSIONS = 100_000
_STEPS, _BATCH, _HIDDEN, _CODE = 300, 128, 16, 3
_LEAST_FIXED_WEIGHT = 0.5  # a bank's labels never show every kind of insider


def _fit_network(steps: Array, recipe: Recipe, combiner: Combiner) -> bytes:
    network, random = Autoencoder(steps, _HIDDEN, _CODE, recipe.seed), np.random.default_rng(recipe.seed)
    network.spread.clamp_(min=0.5)  # the signals are in spreads already

    def loss() -> Tensor:
        return network(torch.from_numpy(steps[random.integers(len(steps), size=_BATCH)]))[1].mean()

    optimise(network, loss, round(_STEPS * recipe.effort), 1e-2, combiner)
    return network.export()


def with_staff(model: Model, rows: Array, until: int, recipe: Recipe, say: Callable[[str], None], team: Team) -> Model:
    sessions = rows[rows["kind"] == STAFF]
    if len(sessions) < FEWEST_SESSIONS:
        return model
    say("Training the staff model")
    verdicts = dict(rows[rows["kind"] == STAFF_LABEL][["key", "flag"]].tolist())
    numbers = np.arange(len(sessions), dtype=np.int32)[-_MOST_SESSIONS:]
    fraud = np.array([verdicts.get(key, GENUINE) != GENUINE for key in sessions["key"][numbers].tolist()])
    (engine := Engine(Model())).apply(rows)
    networks = {
        name: _fit_network(staff_steps(engine.staff_habits, numbers[~fraud], days), recipe, team.combiner(name))
        for name, days in DAYS.items()
    }
    behavior = replace(model.behavior, networks={**model.behavior.networks, **networks})
    panel = Panel(STAFF, [*engine.staff.scorers[:-1], StaffNetworks(engine.staff_habits, networks)], model.staff)

    signals, codes = panel.measure(numbers), list(panel.columns)
    fusion = replace(
        defaults.STAFF, curves=[*defaults.STAFF.curves, *defaults.staff_percentiles(codes, signals[~fraud])]
    )
    known = fraud | (sessions["time"][numbers] < until - recipe.label_delay)
    signals, fraud, folds = signals[known], fraud[known], time_folds(fraud[known])
    if supervised := fraud.sum() >= FEWEST_INSIDER_SESSIONS and len(np.unique(folds[~fraud])) == FOLDS:
        fixed, weights = Fuser(fusion, panel.signals).contributions(signals).sum(axis=1), np.ones(len(fraud))
        fitted = fit_folds(signals, fraud, weights, folds, recipe.seed, recipe.effort / 2)
        (trees, held_out), (weight,) = calibrated(fitted, fixed[:, None], fraud, weights, _LEAST_FIXED_WEIGHT)
        curves = [
            Curve(curve.code, curve.values, [weight * added for added in curve.log_odds]) for curve in fusion.curves
        ]
        # As many alerts as before: most insiders are never labelled, so the probabilities run low.
        alerted = np.mean(fusion.bias + fixed > fusion.thresholds.review)
        threshold = min(float(np.quantile(held_out, 1 - alerted)), fusion.thresholds.review)
        fusion = Fusion(0.0, curves, trees, codes, calibrated=True, thresholds=Thresholds(threshold, threshold))
    card = {**model.card, "staff_sessions": len(sessions), "staff_supervised": bool(supervised)}
    return replace(model, behavior=behavior, staff=fusion, card=card)
