import numpy as np
import pytest
import shap
from helpers import at, pay
from msgspec.structs import astuple

from ringfence.core.events import ListEdit
from ringfence.core.scorer import Signal
from ringfence.fusion.budget import Traffic
from ringfence.fusion.learner import DEPTH, fit_catboost
from ringfence.fusion.lists import Lists
from ringfence.fusion.policy import Budget, Weights
from ringfence.fusion.reasons import Wording, describe
from ringfence.fusion.trees import from_catboost
from ringfence.graph.sharing import CREDENTIAL_SIGNALS


@pytest.mark.parametrize("seed", range(2))
def test_tabulated_shap_equals_the_shap_library(seed):
    random = np.random.default_rng(seed)
    values = random.normal(size=(2000, 8)).astype(np.float32)
    targets = values[:, 0] * values[:, 1] + values[:, 2] + random.normal(size=2000) > 1
    values[random.random(values.shape) < 0.1] = np.nan
    model = fit_catboost(values, targets, np.ones(2000), seed, 40)
    trees = from_catboost(model, DEPTH)
    np.testing.assert_allclose(
        trees.contributions(values[:200]), shap.TreeExplainer(model).shap_values(values[:200]), atol=1e-9
    )
    np.testing.assert_allclose(trees.log_odds(values), model.predict(values, "RawFormulaVal"), atol=1e-9)


@pytest.mark.parametrize("weights", [Weights(), Weights(behavior=0.2, graph=3)])
def test_thresholds_follow_the_alert_budget_whatever_the_weights(weights):
    past, future = np.random.default_rng(0).normal(0, 1, (2, 2_000_000, 3))
    traffic = Traffic(past, np.zeros(len(past)), past[:0])
    thresholds = traffic.thresholds(-6, Budget("1%", "0.2%", "0.02%"), weights)
    actions = np.digitize(future @ astuple(weights) - 6, thresholds.as_row())
    assert np.bincount(actions)[1:] / len(future) == pytest.approx([0.01, 0.002, 0.0002], rel=0.25)
    assert traffic.thresholds(-6, Budget("1%", "0%", "0%"), weights).as_row()[1:] == [np.inf, np.inf]


def test_reasons_agree_in_number_and_say_what_is_usual():
    signals = [Signal("fan_in", "{} new accounts have paid the payee"), Signal("before", "paid {} times before")]
    wording = Wording(signals, np.tile([[0.0, 3], [1, 9]], (100, 1)))
    assert [wording.reason(*asked, 0).text for asked in ((0, 1), (0, 9), (1, 1), (1, 5))] == [
        "1 new account has paid the payee",
        "9 new accounts have paid the payee; usually 0 or 1",
        "paid once before; usually 3 to 9",
        "paid 5 times before",
    ]


def test_a_block_beats_an_allowance_until_it_expires():
    lists = Lists(
        [
            ListEdit(time=0, kind="account", value="a", list="allow"),
            ListEdit(time=0, kind="account", value="b", list="block", expires_at=at(5)),
        ]
    )
    assert [lists.match(pay("a", "b", 1, hours)) for hours in (4, 5)] == [("block", "payee"), ("allow", "payer")]
    assert lists.match(pay("x", None, 1, 0, merchant="b")) is None


def test_a_missing_flag_is_not_said_to_be_off():
    signal = Signal("new", "the card is new", "flag", "the card is old")
    said = [describe(signal, value) for value in (1, 0, np.nan)]
    assert said == ["the card is new", "the card is old", "it is not known whether the card is new"]
    assert describe(CREDENTIAL_SIGNALS[0], np.nan) == "there is no card to compare with earlier ones"
