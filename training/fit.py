"""From a history of events to a model."""

from collections.abc import Callable, Iterable
from dataclasses import astuple, replace

import numpy as np

from ..behavior.dual_fitting import fit_dual
from ..behavior.model import BehaviorModel
from ..core import clock
from ..core.errors import InvalidInput, RingfenceError
from ..core.events import INCUMBENT_ATTRIBUTE
from ..core.rows import CURRENCY_NUMBERS, PAYMENT, SESSION, STAFF, blank_foreign_amounts
from ..core.tables import Array
from ..core.teams import ALONE, Team
from ..engine.engine import Engine
from ..engine.model import Model
from ..fusion import defaults
from ..fusion.fusion import Curve, Fusion
from ..fusion.learner import calibrated, fit_folds, pooled
from ..gnn import scorer as gnn
from ..gnn.fitting import Lesson, fit_network
from ..gnn.motifs import plant_rings
from ..gnn.sampling import sample
from ..gnn.scorer import ExportedNetwork
from ..graph.hindsight import flows_of
from ..graph.index import LiveIndex
from .cards import held_out_quality
from .evasive import with_evasive_twin, with_some_evading
from .examples import FOLDS, Examples, choose_examples, planted_examples, simulate_label_outages
from .leaks import without_give_aways
from .recipe import Recipe
from .ring_models import fit_hindsight, fit_ring_trees
from .sequence import with_sequence
from .staff import FEWEST_SESSIONS, with_staff
from .traffic import HeldOut, with_traffic

FEWEST_PAYMENTS = 100
FEWEST_FRAUDS = 30
_PERCENTILE_SAMPLE = 50_000
_LOOKALIKE_SHARE = 0.03
_TAKEN_DIRECTLY = ("gnn_payment", "sequence")


class _Fit:
    def __init__(self, recipe: Recipe, behavior: BehaviorModel, say: Callable[[str], None], team: Team) -> None:
        self.recipe, self.behavior, self.say, self.random = recipe, behavior, say, np.random.default_rng(recipe.seed)
        self.team = team

    def with_labels(
        self, engine: Engine, rows: Array, attributes: Iterable[str], examples: Examples
    ) -> tuple[Model, HeldOut]:
        blind = simulate_label_outages(engine.index, examples.payments, self.random)
        networks, held_out = self._networks("gnn", engine.index, examples, self.recipe.effort)
        behavior = self.behavior
        if "behavior" not in self.recipe.without:
            behavior, held_out["sequence"] = with_sequence(
                engine, rows, attributes, examples, blind, self.recipe, self.say, self.team
            )
        fusion, log_odds = self._trees(engine, examples, self.recipe.effort, held_out)
        fixed = [*defaults.CONFIRMED, *self._unlearned(engine)]
        model = Model(
            networks=networks,
            behavior=behavior,
            fusion=replace(fusion, curves=[*fusion.curves, *fixed], calibrated=True),
            card=held_out_quality(rows, examples, log_odds),
        )
        self.say("Training the ring finder")
        model = replace(model, ring_trees=fit_ring_trees(model, engine.index, rows, examples, log_odds, self.recipe))
        return model, HeldOut(examples.payments, log_odds, blind, Fusion(0.0, fixed))

    def without_labels(self, rows: Array) -> Model:
        """Planted rings stand in for labels, and fixed weights on percentiles cover what they do not show."""
        model, planted = Model(fusion=Fusion(defaults.BIAS, ())), plant_rings(rows, self.random)
        if not self._codes(Engine(model)):
            raise InvalidInput("--without", "must leave graph_features or behavior where there are no labels")
        if len(planted):
            self.say("Learning from rings planted in the history")
            if self.recipe.harden:
                planted = with_some_evading(planted, rows, self.random)
            mixed, twin = np.concatenate([rows, planted]), Engine(Model())
            twin.apply(mixed[np.argsort(mixed["time"], kind="stable")])
            examples, effort = planted_examples(twin.index, self.random), self.recipe.effort / 2
            examples = self._with_lookalikes(twin, examples)
            networks, fusion = (
                self._networks("planted_gnn", twin.index, examples, effort)[0],
                self._trees(twin, examples, effort, {})[0],
            )
            model = Model(fusion=defaults.averaged_with_gnn(fusion) if networks else fusion, networks=networks)
        engine = Engine(model := replace(model, behavior=self.behavior))
        engine.apply(rows)
        count, panel, codes = engine.index.payment_count, engine.payments, self._codes(engine)
        signals = panel.measure(self.random.choice(count, min(count, _PERCENTILE_SAMPLE), False).astype(np.int32))
        curves = [*model.fusion.curves, *defaults.on_percentiles(codes, signals[:, [panel.columns[c] for c in codes]])]
        return replace(model, fusion=replace(model.fusion, curves=[*curves, *self._unlearned(engine)]))

    def _with_lookalikes(self, twin: Engine, examples: Examples) -> Examples:
        """Real rings hide among the supposedly genuine. Those most like planted ones in hindsight change sides."""
        recipe, flows = replace(self.recipe, effort=self.recipe.effort / 3), flows_of(twin.index, examples.payments)
        log_odds = self._trees(twin, examples, recipe.effort, {})[1]
        of_flows = np.searchsorted(examples.payments, flows["payment"])
        real = ~examples.fraud[of_flows]
        suspicion, targets = fit_hindsight(flows, log_odds[of_flows], ~real, recipe)[1], examples.targets.copy()
        targets[of_flows[suspicion > np.quantile(suspicion[real], 1 - _LOOKALIKE_SHARE)]] = True
        return replace(examples, targets=targets)

    def _codes(self, engine: Engine, *, learned: bool = True) -> list[str]:
        kept = (s for s in engine.payments.scorers if s.part not in self.recipe.without and s.learned == learned)
        return [signal.code for scorer in kept for signal in scorer.signals]

    def _unlearned(self, engine: Engine) -> list[Curve]:
        return [curve for curve in defaults.UNLEARNED if curve.code in self._codes(engine, learned=False)]

    def _networks(
        self, name: str, index: LiveIndex, examples: Examples, effort: float
    ) -> tuple[list[ExportedNetwork], dict[str, Array]]:
        """One for each fold, and each example's signals from the one that was not fitted on it."""
        if "gnn" in self.recipe.without:
            return [], {}
        around = sample(index, examples.payments)
        lesson = Lesson(around, examples.targets, examples.emphasis, examples.represents)
        seed, folds = self.recipe.seed * FOLDS, examples.folds

        def fit_each(team: Team) -> list[ExportedNetwork]:
            return [
                fit_network(index, lesson.take(folds != fold), seed + fold, effort, team, f"{name}{fold}")
                for fold in range(FOLDS)
            ]

        self.say("Training the temporal GNN")
        networks, held_out = self.team.spread(fit_each), np.zeros((len(folds), len(gnn.SIGNALS)), np.float32)
        for fold, network in enumerate(networks):
            held_out[folds == fold] = gnn.GnnScorer(index, [network]).measure(examples.payments[folds == fold])
        return networks, {signal.code: values for signal, values in zip(gnn.SIGNALS, held_out.T, strict=True)}

    def _trees(
        self, engine: Engine, examples: Examples, effort: float, of_networks: dict[str, Array]
    ) -> tuple[Fusion, Array]:
        """The meta-learner, and each example's held-out log-odds."""
        self.say("Training the meta-learner")
        codes, weights, panel = self._codes(engine), examples.represents * examples.emphasis, engine.payments
        signals = np.column_stack(
            [panel.measure(examples.payments)[:, [panel.columns[c] for c in codes]], *of_networks.values()]
        )
        # Trees that see the networks lean on them and learn less of their own, so half of them do not.
        views = [signals[:, :width] for width in sorted({len(codes), signals.shape[1]} - {0})]
        seed, effort = self.recipe.seed * FOLDS, effort / len(views)
        fitted = pooled([fit_folds(view, examples.fraud, weights, examples.folds, seed, effort) for view in views])
        codes, direct = [*codes, *of_networks], [code for code in _TAKEN_DIRECTLY if code in of_networks]
        beside = signals[:, [codes.index(code) for code in direct]].astype(float)
        usual = examples.represents @ beside / examples.represents.sum()
        (trees, log_odds), shares = calibrated(fitted, beside - usual, examples.fraud, weights)
        terms = [defaults.network_term(*term) for term in zip(direct, shares, usual.tolist(), strict=True) if term[1]]
        return Fusion(0.0, terms, trees, codes), log_odds


def fit_model(
    rows: Array,
    until: int,
    recipe: Recipe,
    say: Callable[[str], None],
    attributes: Iterable[str] = (),
    team: Team = ALONE,
) -> Model:
    """`rows` are the events known by `until`, in the order in which an engine takes them.

    `attributes` names the payments' further columns that may be learned from.
    """
    blank_foreign_amounts(rows := rows.copy(), np.zeros(CURRENCY_NUMBERS, np.int64), True)
    attributes = without_give_aways(rows, until - recipe.label_delay, attributes, say)
    payments, sessions = (int(np.isin(rows["kind"], kinds).sum()) for kinds in ([PAYMENT], [SESSION, STAFF]))
    if payments < FEWEST_PAYMENTS and sessions < FEWEST_SESSIONS:
        raise RingfenceError(
            f"Training needs at least {FEWEST_PAYMENTS} payments or {FEWEST_SESSIONS} sessions, "
            f"and has {payments} and {sessions}"
        )
    behavior = (
        BehaviorModel() if "behavior" in recipe.without else fit_dual(rows, recipe.seed, recipe.effort, say, team)
    )
    model = Model(behavior=behavior, card={"payments": payments, "supervised": False})
    if payments >= FEWEST_PAYMENTS:
        model = _fit_payments(_Fit(recipe, behavior, say, team), rows, until, set(attributes) - {INCUMBENT_ATTRIBUTE})
    return with_staff(model, rows, until, recipe, say, team)


def _hardened(fit: _Fit, rows: Array, until: int, attributes: Iterable[str]) -> tuple[Model, HeldOut]:
    """What is said of the model's quality, and of its traffic, comes from the real payments alone."""
    fit.say("Making evasive copies of the known rings")
    doubled, real = with_evasive_twin(rows, fit.random)
    (engine := Engine(Model(behavior=fit.behavior))).apply(doubled)
    examples = choose_examples(engine.index, doubled, until - fit.recipe.label_delay, fit.random)
    model, held = fit.with_labels(engine, doubled, attributes, examples)
    own = real[held.payments]
    numbers = (np.cumsum(real) - 1)[held.payments[own]].astype(np.int32)
    card = held_out_quality(doubled, Examples(*(part[own] for part in astuple(examples))), held.log_odds[own])
    return replace(model, card=card), held._replace(
        payments=numbers, log_odds=held.log_odds[own], blind=held.blind[own]
    )


def _fit_payments(fit: _Fit, rows: Array, until: int, attributes: Iterable[str]) -> Model:
    recipe, say, times = fit.recipe, fit.say, rows["time"][rows["kind"] == PAYMENT]
    (engine := Engine(Model(behavior=fit.behavior))).apply(rows)
    examples = choose_examples(engine.index, rows, until - recipe.label_delay, fit.random)
    frauds, genuine = int(examples.fraud.sum()), int((~examples.fraud).sum())
    in_every_fold = all(len(np.unique(examples.folds[examples.fraud == side])) == FOLDS for side in (True, False))
    supervised = min(frauds, genuine) >= FEWEST_FRAUDS and in_every_fold
    if not supervised:
        say(
            f"{frauds} frauds and {genuine} matured genuine payments are too few to learn from: training without labels"
        )
    if not supervised:
        model, held_out = fit.without_labels(rows), None
    elif recipe.harden:
        model, held_out = _hardened(fit, rows, until, attributes)
    else:
        model, held_out = fit.with_labels(engine, rows, attributes, examples)
    card = {
        "first_payment": clock.to_iso(int(times.min())),
        "last_payment": clock.to_iso(int(times.max())),
        "payments": len(times),
        "frauds": frauds,
        "supervised": supervised,
        "seed": recipe.seed,
        "label_delay_days": recipe.label_delay / clock.DAY,
        "columns": [column.name for column in encoding.columns]
        if (encoding := model.behavior.learned.encoding)
        else [],
        "hardened": recipe.harden,
        "without": sorted(recipe.without),
    }
    del engine
    say("Setting thresholds by the latest traffic")
    return with_traffic(replace(model, card=card | dict(model.card)), rows, held_out, fit.random)
