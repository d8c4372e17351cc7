import numpy as np
import pytest
import shap
from helpers import at, pay

from ringfence.core.events import ListEdit
from ringfence.fusion.learner import DEPTH, fit_catboost
from ringfence.fusion.lists import Lists
from ringfence.fusion.policy import thresholds_for
from ringfence.fusion.trees import from_catboost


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


def test_thresholds_follow_the_alert_budget():
    log_odds = np.random.default_rng(0).normal(-6, 1, 100_000)
    actions = thresholds_for(log_odds, np.ones(100_000), calibrated=True).actions(log_odds)
    assert np.bincount(actions) / 100_000 == pytest.approx([0.98, 0.015, 0.005], abs=1e-4)


def test_a_block_beats_an_allowance_until_it_expires():
    lists = Lists(
        [
            ListEdit(time=0, kind="account", value="a", list="allow"),
            ListEdit(time=0, kind="account", value="b", list="block", expires_at=at(5)),
        ]
    )
    assert [lists.match(pay("a", "b", 1, hours)) for hours in (4, 5)] == [("block", "payee"), ("allow", "payer")]
    assert lists.match(pay("x", None, 1, 0, merchant="b")) is None
