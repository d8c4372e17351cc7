"""From a history of events to a model."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ..core import clock
from ..core.errors import InvalidInput, RingfenceError
from ..core.rows import PAYMENT
from ..core.tables import Array
from ..engine.engine import Engine
from ..engine.model import Model
from ..fusion import defaults
from ..fusion.fusion import Fuser, Fusion
from ..fusion.learner import calibrated, fit_folds, pooled
from ..fusion.policy import thresholds_for
from ..gnn import scorer as gnn
from ..gnn.fitting import Lesson, fit_network
from ..gnn.motifs import plant_rings
from ..gnn.sampling import sample_for_training
from ..gnn.scorer import ExportedNetwork
from ..graph.hindsight import flows_of
from ..graph.index import LiveIndex
from .examples import FOLDS, Examples, choose_examples, planted_examples, simulate_label_outages
from .recipe import Recipe
from .ring_models import fit_hindsight, fit_ring_trees

FEWEST_PAYMENTS = 100
FEWEST_FRAUDS = 30
_PERCENTILE_SAMPLE = 50_000
_LOOKALIKE_SHARE = 0.03


class _Fit:
    def __init__(self, recipe: Recipe, say: Callable[[str], None]) -> None:
        self.recipe, self.say, self.random = recipe, say, np.random.default_rng(recipe.seed)

    def with_labels(self, engine: Engine, examples: Examples) -> Model:
        simulate_label_outages(engine.index, examples.payments, self.random)
        networks, held_out = self._networks(engine.index, examples, self.recipe.effort)
        fusion, log_odds = self._trees(engine, examples, self.recipe.effort, held_out)
        self.say("Training the ring finder")
        flows = flows_of(engine.index, examples.payments)
        of_flows = np.searchsorted(examples.payments, flows["payment"])
        return Model(
            networks=networks,
            fusion=replace(fusion, curves=[*fusion.curves, *defaults.CONFIRMED], calibrated=True),
            thresholds=thresholds_for(log_odds, examples.represents, calibrated=True),
            ring_trees=fit_ring_trees(flows, log_odds[of_flows], examples.cases[of_flows], self.recipe),
            card=_quality(examples, log_odds),
        )

    def without_labels(self, rows: Array) -> Model:
        """Planted rings stand in for labels, and fixed weights on percentiles cover what they do not show."""
        model, planted = Model(fusion=Fusion(defaults.BIAS, ())), plant_rings(rows, self.random)
        if not self._codes(Engine(model)):
            raise InvalidInput("--without", "must leave graph_features or behavior where there are no labels")
        if len(planted):
            self.say("Learning from rings planted in the history")
            mixed, twin = np.concatenate([rows, planted]), Engine(Model())
            twin.apply(mixed[np.argsort(mixed["time"], kind="stable")])
            examples, effort = planted_examples(twin.index, self.random), self.recipe.effort / 2
            examples = self._with_lookalikes(twin, examples)
            networks, held_out = self._networks(twin.index, examples, effort)
            fusion = self._trees(twin, examples, effort, held_out[:, :0])[0]
            model = Model(fusion=defaults.averaged_with_gnn(fusion) if networks else fusion, networks=networks)
        engine = Engine(model)
        engine.apply(rows)
        count = engine.index.payment_count
        signals = engine.measure(self.random.choice(count, min(count, _PERCENTILE_SAMPLE), False).astype(np.int32))
        codes = self._codes(engine)
        curves = [*model.fusion.curves, *defaults.on_percentiles(codes, signals[:, [engine.columns[c] for c in codes]])]
        fuser = Fuser(fusion := replace(model.fusion, curves=curves), engine.signals)
        log_odds = fuser.bias + fuser.contributions(signals).sum(axis=1)
        return replace(
            model, fusion=fusion, thresholds=thresholds_for(log_odds, np.ones(len(signals)), calibrated=False)
        )

    def _with_lookalikes(self, twin: Engine, examples: Examples) -> Examples:
        """Real rings hide among the supposedly genuine. Those most like planted ones in hindsight change sides."""
        recipe, flows = replace(self.recipe, effort=self.recipe.effort / 3), flows_of(twin.index, examples.payments)
        log_odds = self._trees(twin, examples, recipe.effort, np.zeros((len(examples.payments), 0), np.float32))[1]
        of_flows = np.searchsorted(examples.payments, flows["payment"])
        real = ~examples.fraud[of_flows]
        suspicion, targets = fit_hindsight(flows, log_odds[of_flows], ~real, recipe)[1], examples.targets.copy()
        targets[of_flows[suspicion > np.quantile(suspicion[real], 1 - _LOOKALIKE_SHARE)]] = True
        return replace(examples, targets=targets)

    def _codes(self, engine: Engine) -> list[str]:
        kept = (scorer for scorer in engine.scorers if scorer.part not in self.recipe.without)
        return [signal.code for scorer in kept for signal in scorer.signals]

    def _networks(self, index: LiveIndex, examples: Examples, effort: float) -> tuple[list[ExportedNetwork], Array]:
        """One for each fold, and each example's signals from the one that was not fitted on it."""
        if "gnn" in self.recipe.without:
            return [], np.zeros((len(examples.payments), 0), np.float32)
        around = sample_for_training(index, examples.payments)
        lesson = Lesson(around, examples.targets, examples.emphasis, examples.represents)
        networks, held_out = [], np.zeros((len(examples.payments), len(gnn.SIGNALS)), np.float32)
        for fold in range(FOLDS):
            self.say(f"Training the temporal GNN, fold {fold + 1} of {FOLDS}")
            seen = examples.folds != fold
            networks.append(fit_network(index, lesson.take(seen), self.recipe.seed * FOLDS + fold, effort))
            held_out[~seen] = gnn.GnnScorer(index, networks[-1:]).measure(examples.payments[~seen])
        return networks, held_out

    def _trees(self, engine: Engine, examples: Examples, effort: float, of_gnn: Array) -> tuple[Fusion, Array]:
        """The meta-learner, and each example's held-out log-odds."""
        self.say("Training the meta-learner")
        codes, weights = self._codes(engine), examples.represents * examples.emphasis
        signals = np.hstack([engine.measure(examples.payments)[:, [engine.columns[code] for code in codes]], of_gnn])
        # Trees that see the GNN lean on it and learn less of their own, so half of them do not.
        views = [signals[:, :width] for width in sorted({len(codes), signals.shape[1]} - {0})]
        seed, effort = self.recipe.seed * FOLDS, effort / len(views)
        fitted = pooled([fit_folds(view, examples.fraud, weights, examples.folds, seed, effort) for view in views])
        network = of_gnn[:, 0].astype(float) if of_gnn.size else np.zeros(len(signals))
        usual = float(np.average(network, weights=examples.represents))
        (trees, log_odds), weight = calibrated(fitted, network - usual, examples.fraud, weights)
        codes += [signal.code for signal in gnn.SIGNALS[: of_gnn.shape[1]]]
        return Fusion(0.0, [defaults.gnn_term(weight, usual)] if weight else [], trees, codes), log_odds


def _quality(examples: Examples, log_odds: Array) -> dict[str, Any]:
    from sklearn.metrics import average_precision_score

    precision = average_precision_score(examples.fraud, log_odds, sample_weight=examples.represents)
    return {"held_out_average_precision": round(float(precision), 4)}


def fit_model(rows: Array, until: int, recipe: Recipe, say: Callable[[str], None]) -> Model:
    """`rows` are the events known by `until`, in the order in which an engine takes them."""
    times = rows["time"][rows["kind"] == PAYMENT]
    if len(times) < FEWEST_PAYMENTS:
        raise RingfenceError(f"Training needs at least {FEWEST_PAYMENTS} payments, and has {len(times)}")
    fit, engine = _Fit(recipe, say), Engine(Model())
    engine.apply(rows)
    examples = choose_examples(engine.index, rows, until - recipe.label_delay, fit.random)
    frauds, genuine = int(examples.fraud.sum()), int((~examples.fraud).sum())
    in_every_fold = all(len(np.unique(examples.folds[examples.fraud == side])) == FOLDS for side in (True, False))
    supervised = min(frauds, genuine) >= FEWEST_FRAUDS and in_every_fold
    if not supervised:
        say(
            f"{frauds} frauds and {genuine} matured genuine payments are too few to learn from: training without labels"
        )
    model = fit.with_labels(engine, examples) if supervised else fit.without_labels(rows)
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
