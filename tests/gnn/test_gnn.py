import numpy as np
import torch
from helpers import all_payments, engine_with, pay, random_events

from ringfence.core.tables import NONE
from ringfence.gnn.inputs import build_inputs
from ringfence.gnn.memory import Memory
from ringfence.gnn.network import TemporalGnn
from ringfence.gnn.sampling import sample
from ringfence.gnn.scorer import GnnScorer


def test_neighbours_are_earlier_and_newest_first():
    engine = engine_with(
        [pay("a", "b", 1, 0), pay("b", "c", 1, 1), pay("d", "a", 1, 2), pay("a", "e", 1, 3), pay("b", "f", 1, 4)]
    )
    around = sample(engine.index, np.array([3], np.int32))
    assert (around.first[0, 0, :3] >> 1).tolist() == [2, 0, NONE]
    assert (around.second[0, 0, 1] >> 1).tolist() == [1, 0, NONE]


def test_serving_computes_what_torch_does():
    torch.manual_seed(0)
    engine, network = engine_with(random_events(0)), TemporalGnn().eval()
    memory, around = Memory(engine.index, network.gru_weights()), sample(engine.index, all_payments(engine))
    tensors = [torch.from_numpy(array) for array in build_inputs(engine.index, memory, around)]
    with torch.no_grad():
        expected, remembered = network(*tensors).numpy(), network.remember(tensors[1], tensors[2]).numpy()
    served = GnnScorer(engine.index, [network.export()]).measure(all_payments(engine))
    np.testing.assert_allclose(served, expected, atol=1e-5)
    latest = around.first[:, :, 0]
    np.testing.assert_allclose(memory.after[latest[latest != NONE]], remembered[latest != NONE], atol=1e-5)


def test_accounts_never_seen_get_a_score(model):
    engine = engine_with([pay("new", "newer", 100, 0)], model)
    assert np.isfinite(engine.gnn.measure(all_payments(engine))).all()
