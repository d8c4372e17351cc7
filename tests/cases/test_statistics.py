import numpy as np
import pytest
from helpers import pay

from ringfence.cases.statistics import read_statistics
from ringfence.core.decision import Components, Decision
from ringfence.engine.drift import usual_bands
from ringfence.engine.journal import Entry


@pytest.mark.parametrize(("shift", "low", "high"), [(0, 0, 0.05), (2, 0.25, 99)])
def test_drift_is_small_for_the_traffic_of_training_and_large_for_other(graph, model, shift, low, high):
    random = np.random.default_rng(0)
    log_odds = model.fusion.whole_bias + random.choice(model.fusion.traffic.components.sum(axis=1), 800) + shift
    fields = {"id": "", "action": "allow", "components": Components(), "reasons": [], "model_version": "v1"}
    for seq, value in enumerate(log_odds.tolist(), 1):
        decision = Decision(score=100 / (1 + np.exp(-value)).item(), **fields)
        graph.journal.append([Entry(seq, pay("a", "b", 5, seq / 100), decision)])
    graph.add([])
    assert low <= read_statistics(graph.store, 7, "v1", usual_bands(model)).drift < high
    assert read_statistics(graph.store, 7, "v2", usual_bands(model)).drift is None
