"""Here fraud is simply a large amount. One model knows that, and one goes by the hour."""

import msgspec
import numpy as np
import pytest
from helpers import at, label, pay, rows_of, wait_until

from ringfence.core import clock
from ringfence.core.errors import RingfenceError
from ringfence.core.events import ModelChange
from ringfence.core.home import Home
from ringfence.core.monitoring import Finding, Monitoring
from ringfence.engine.answers import Answerer
from ringfence.engine.engine import Engine
from ringfence.engine.journal import Entry, Journal
from ringfence.engine.model import Model, load_model, save_model
from ringfence.fusion.fusion import Curve, Fusion
from ringfence.training import cards, shadow, steward
from ringfence.training.examples import Examples
from ringfence.training.quality import compare_paired
from ringfence.training.retraining import Retraining
from ringfence.training.steward import Steward
from ringfence.training.succession import Succession, Trial, editing_succession, read_succession


def going_by(code, top, **card):
    return Model(fusion=Fusion(-6.0, [Curve(code, [0, top], [0, 8])], calibrated=True), card=card)


GOOD, POOR = going_by("amount", 1000), going_by("hour", 24)


class Bank:
    def __init__(self, home, journal):
        self.home, self.journal = home, journal

    def add(self, events, decisions=None):
        pairs = zip(events, decisions or [None] * len(events), strict=True)
        self.journal.append([Entry(seq, *pair) for seq, pair in enumerate(pairs, self.journal.head() + 1)])

    def promote(self, version):
        self.add([ModelChange(time=clock.now(), version=version)])

    def begin(self, live, challenger):
        self.promote(save_model(self.home, live))
        with editing_succession(self.home, self.journal) as succession:
            succession.begin(self.journal, save_model(self.home, challenger), "test", promote_if_better=True)

    def trade(self):
        """Sixteen days of answered payments. Returns the ids of the frauds."""
        events = [pay(f"a{n % 50}", "shop", 900 if n % 11 == 0 else 10 + n % 7, n * 0.64, f"p{n}") for n in range(600)]
        engine = Engine(load_model(self.home, self.journal.epoch().model_version))
        (scores,) = engine.step(rows_of(events), np.ones(600, bool)).values()
        self.add(events, [answer.decision for answer in Answerer(engine).answers(scores, np.zeros(600, bool))])
        self.add([pay("a1", "shop", 5, 24 * 30 + n) for n in range(21)])  # time passes
        return [event.id for event in events[::11]]

    def work(self):
        """Each time as after a restart."""
        return Steward(self.home, None).work()[2], read_succession(self.home, self.journal).trials[-1]


@pytest.fixture
def home(tmp_path):
    with Journal(place := Home(tmp_path)) as journal:
        yield Bank(place, journal)


def test_a_better_challenger_wins_once_labels_have_matured_and_a_rollback_is_final(home):
    home.begin(POOR, GOOD)
    frauds = home.trade()
    won, trial = home.work()
    assert (won, trial.outcome, trial.standing.payments, trial.standing.matured_frauds) == (None, None, 600, 0)
    home.add([label(id, 24 * 17) for id in frauds])
    assert home.work()[0] is None  # only ten days have had time for their labels
    home.add([label(frauds[0], 24 * 25, fraud=False)])
    won, trial = home.work()
    assert won.challenger == "v2" and trial.standing.matured_frauds == len(frauds) - 1
    assert trial.standing.challenger_average_precision > 0.9 > 0.3 > trial.standing.live_average_precision
    home.promote("v2")
    home.promote("v1")
    won, trial = home.work()
    assert (won, trial.outcome) == (None, "promoted")


@pytest.mark.parametrize(("live", "challenger"), [(GOOD, POOR), (POOR, POOR)])
def test_a_worse_or_equal_challenger_stays_out(home, live, challenger, monkeypatch):
    monkeypatch.setattr(shadow, "MOST_SAMPLED", 200)
    home.begin(live, challenger)
    home.add([label(id, 24 * 25) for id in home.trade()])
    won, trial = home.work()
    assert (won, trial.outcome, trial.standing.matured_frauds) == (None, "not better", 55)
    assert trial.standing.payments == pytest.approx(600, rel=0.2)


def test_payments_from_before_the_end_of_training_never_count(home):
    home.begin(POOR, going_by("amount", 1000, last_payment=clock.to_iso(at(0.64 * 499))))
    home.add([label(id, 24 * 25) for id in home.trade()])
    won, trial = home.work()
    assert (won, trial.standing.payments) == (None, 100)


def test_a_challenger_that_was_damaged_meanwhile_is_refused(home):
    home.begin(POOR, GOOD)
    (home.home.path / "models/v2/arrays.safetensors").write_bytes(b"")
    assert home.work()[1].outcome == "refused"


def test_equal_models_seldom_win_by_chance_though_frauds_come_in_bunches():
    random, wins = np.random.default_rng(0), 0
    for _ in range(40):
        fraud = np.repeat(random.random(120) < 0.15, 5)
        old, new = (fraud * np.repeat(random.normal(2, 1.5, 120), 5) + random.normal(size=600) for _ in range(2))
        wins += compare_paired(old, new, fraud, np.ones(600))[2] > 0
    assert wins <= 4


def test_each_rollback_undoes_one_promotion(home):
    succession = Succession()
    for version in ("v1", "v2", "v3", "v1", "v1"):
        home.promote(version)
    for expected in ("v3", "v2", "v1"):
        assert succession.previous(home.journal) == expected
        home.promote(expected)
        succession.rollbacks.append(home.journal.head())
    with pytest.raises(RingfenceError, match="No trained model was live before v1"):
        succession.previous(home.journal)


def test_retraining_waits_for_its_time_or_for_drift_and_never_learns_from_a_broken_feed():
    def cause(rules, days, *kinds, state=None):
        found = Monitoring(caught_up=True, findings=[Finding(kind=kind, subject="", text="") for kind in kinds])
        return rules.cause(state or Succession(), {"stored_at": clock.to_iso(at(0))}, found, at(24 * days))

    weekly, watchful = Retraining(every="7d"), Retraining(on_drift=True)
    assert [cause(weekly, 6, "cluster"), cause(weekly, 7), cause(Retraining(), 99, "cluster")] == [
        None,
        "schedule",
        None,
    ]
    assert [cause(watchful, 99), cause(watchful, 0.5, "cluster"), cause(watchful, 2, "cluster")] == [
        None,
        None,
        "drift",
    ]
    trial = Trial(challenger="v2", against="v1", after_seq=0, began_at=0, cause="", promote_if_better=True)
    assert cause(weekly, 9, state=Succession(trials=[trial])) is cause(weekly, 9, "missing_field") is None


def test_a_retrained_model_goes_on_trial_and_a_failure_is_shown_and_not_repeated(graph, neo4j, monkeypatch):
    def train(home, address, through, recipe, say):
        asked.append((through, recipe.without, recipe.effort))
        if len(asked) > 1:
            raise RingfenceError("too little memory")
        return save_model(home, GOOD)

    monkeypatch.setattr(steward, "train_on_ray", train)
    asked, keeper = [], Steward(graph.home, neo4j)
    graph.add(
        [
            pay("a", "b", 5, 0),
            ModelChange(time=1, version=save_model(graph.home, going_by("hour", 24, without=["gnn"]))),
        ]
    )
    graph.home.settings.write_text('[retraining]\nevery = "weekly"')
    assert "[retraining] every: 'weekly' is not a duration" in keeper.work()[1].warnings[0]
    graph.home.settings.write_text('[retraining]\nevery = "0s"\neffort = 0.5')
    assert wait_until(lambda: keeper.work()[1].challenger) == "v2"
    with editing_succession(graph.home, graph.journal) as succession:
        succession.trial.outcome, succession.retraining_began_at = "stopped", 0
    assert wait_until(lambda: keeper.work()[1].warnings) == ["Retraining failed: too little memory"]
    assert Steward(graph.home, neo4j).work()[1].retraining is None
    assert asked == [(2, {"gnn"}, 0.5)] * 2


def test_a_card_measures_each_channel_and_amount_band(home):
    events = [pay("a", "b", 5 if n < 1000 else 500, n, channel="POS" if n < 1000 else "App") for n in range(2000)]
    home.add(events)
    fraud, ones, rows = np.arange(2000) % 100 == 0, np.ones(2000), rows_of(events)
    examples = Examples(np.arange(2000), fraud[:, None], ones, ones, ones, ones)
    card = cards.held_out_quality(rows, examples, np.where(np.arange(2000) < 1000, -1, 1) * fraud)
    quality = msgspec.to_builtins(cards.with_channel_names(home.home, rows, Model(card=card)).card["quality"])
    caught = {"payments": 1000, "frauds": 10, "alerts": 10, "average_precision": 1, "recall": 1, "precision": 1}
    assert quality["channels"]["app"] == quality["amounts"]["100 to 1,000"] == caught
    assert (quality["channels"]["pos"]["recall"], quality["overall"]["recall"]) == (0, 0.5)
