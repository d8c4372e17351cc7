"""From a history of events to a model."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..core import clock
from ..core.errors import RingfenceError
from ..core.rows import PAYMENT
from ..core.tables import Array
from ..engine.engine import Engine
from ..engine.model import Model
from ..fusion import defaults
from ..fusion.fusion import Fusion
from ..fusion.learner import calibrated, fit_folds
from ..fusion.policy import thresholds_for
from ..gnn import scorer as gnn
from ..gnn.fitting import Lesson, fit_network
from ..gnn.motifs import plant_rings
from ..gnn.sampling import sample_for_training
from ..graph.hindsight import flows_of
from .examples import FOLDS, Examples, choose_examples, simulate_label_outages
from .recipe import Recipe
from .ring_models import fit_ring_trees

FEWEST_PAYMENTS = 100
FEWEST_FRAUDS = 30
_PERCENTILE_SAMPLE = 50_000


@dataclass
class _Fit:
    rows: Array
    recipe: Recipe
    say: Callable[[str], None]

    def __post_init__(self) -> None:
        self.random = np.random.default_rng(self.recipe.seed)
        self.engine = Engine(Model())
        self.engine.apply(self.rows)

    def codes(self, engine: Engine) -> list[str]:
        kept = (scorer for scorer in engine.scorers if scorer.part not in self.recipe.without)
        return [signal.code for scorer in kept for signal in scorer.signals]

    def with_labels(self, examples: Examples) -> Model:
        index, recipe = self.engine.index, self.recipe
        simulate_label_outages(index, examples.payments, self.random)
        codes = self.codes(self.engine)
        signals = self.engine.measure(examples.payments)[:, [self.engine.columns[code] for code in codes]]
        networks, weights = [], examples.represents * examples.emphasis
        if "gnn" not in recipe.without:
            lesson = Lesson(
                sample_for_training(index, examples.payments), examples.targets, examples.emphasis, examples.represents
            )
            held_out = np.zeros((len(signals), len(gnn.SIGNALS)), np.float32)
            for fold in range(FOLDS):
                self.say(f"Training the temporal GNN, fold {fold + 1} of {FOLDS}")
                seen = examples.folds != fold
                networks.append(fit_network(index, lesson.take(seen), recipe.seed * FOLDS + fold, recipe.effort))
                # The meta-learner sees each network only on rows that it was not fitted on.
                held_out[~seen] = gnn.GnnScorer(index, networks[-1:]).measure(examples.payments[~seen])
            signals, codes = np.hstack([signals, held_out]), codes + [signal.code for signal in gnn.SIGNALS]
        self.say("Training the meta-learner")
        fitted = fit_folds(signals, examples.fraud, weights, examples.folds, recipe.seed * FOLDS, recipe.effort)
        trees, log_odds = calibrated(fitted, examples.fraud, examples.represents)
        self.say("Training the ring finder")
        flows = flows_of(index, examples.payments)
        of_flows = np.searchsorted(examples.payments, flows["payment"])
        return Model(
            ring_trees=fit_ring_trees(flows, log_odds[of_flows], examples.cases[of_flows], recipe),
            fusion=Fusion(0.0, defaults.CONFIRMED, trees, codes),
            thresholds=thresholds_for(log_odds, examples.represents, calibrated=True),
            networks=networks,
            card=_quality(examples, log_odds),
        )

    def without_labels(self) -> Model:
        networks = []
        planted = plant_rings(self.rows, self.random)
        if len(planted) and "gnn" not in self.recipe.without:
            self.say("Training the temporal GNN on planted rings")
            rows = np.concatenate([self.rows, planted])
            twin = Engine(Model())
            twin.apply(rows[np.argsort(rows["time"], kind="stable")])
            payments = np.arange(twin.index.payment_count, dtype=np.int32)
            is_planted = twin.index.payments["seq"] < 0
            payments = payments[
                is_planted | (self.random.random(len(payments)) < 4 * _PERCENTILE_SAMPLE / len(payments))
            ]
            ones = np.ones(len(payments))
            lesson = Lesson(
                sample_for_training(twin.index, payments), np.tile(is_planted[payments, None], 3), ones, ones
            )
            networks.append(fit_network(twin.index, lesson, self.recipe.seed, self.recipe.effort))
        engine = Engine(Model(networks=networks))
        engine.apply(self.rows)
        count = engine.index.payment_count
        sample = self.random.choice(count, min(count, _PERCENTILE_SAMPLE), replace=False).astype(np.int32)
        signals, codes = engine.measure(sample), self.codes(engine)
        fusion = defaults.on_percentiles(codes, signals[:, [engine.columns[code] for code in codes]])
        fuser = Engine(model := Model(fusion=fusion, networks=networks)).fuser
        log_odds = fuser.bias + fuser.contributions(signals).sum(axis=1)
        return replace(model, thresholds=thresholds_for(log_odds, np.ones(len(sample)), calibrated=False))


def _quality(examples: Examples, log_odds: Array) -> dict[str, Any]:
    from sklearn.metrics import average_precision_score

    precision = average_precision_score(examples.fraud, log_odds, sample_weight=examples.represents)
    return {"held_out_average_precision": round(float(precision), 4)}


def fit_model(rows: Array, until: int, recipe: Recipe, say: Callable[[str], None]) -> Model:
    """`rows` are the events known by `until`, in the order in which an engine takes them."""
    times = rows["time"][rows["kind"] == PAYMENT]
    if len(times) < FEWEST_PAYMENTS:
        raise RingfenceError(f"Training needs at least {FEWEST_PAYMENTS} payments, and has {len(times)}")
    fit = _Fit(rows, recipe, say)
    examples = choose_examples(fit.engine.index, rows, until - recipe.label_delay, fit.random)
    frauds, genuine = int(examples.fraud.sum()), int((~examples.fraud).sum())
    in_every_fold = all(len(np.unique(examples.folds[examples.fraud == side])) == FOLDS for side in (True, False))
    supervised = min(frauds, genuine) >= FEWEST_FRAUDS and in_every_fold
    if not supervised:
        say(
            f"{frauds} frauds and {genuine} matured genuine payments are too few to learn from: training without labels"
        )
    model = fit.with_labels(examples) if supervised else fit.without_labels()
    card = {
        "first_payment": clock.to_iso(int(times.min())),
        "last_payment": clock.to_iso(int(times.max())),
        "payments": len(times),
        "frauds": frauds,
        "supervised": supervised,
        "seed": recipe.seed,
        "label_delay_days": recipe.label_delay / clock.DAY,
        "without": sorted(recipe.without),
    }
    return replace(model, card=card | dict(model.card))
