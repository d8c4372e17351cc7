import json
from dataclasses import replace

import numpy as np
import pytest

from ringfence.core.errors import RingfenceError
from ringfence.core.home import Home
from ringfence.engine.model import save_model
from ringfence.engine.vetting import vetted_model


def with_fusion(model, **changes):
    return replace(model, fusion=replace(model.fusion, **changes))


def with_network(model, **changes):
    return replace(model, networks=[model.networks[0]._replace(**changes)])


MISMATCHES = {
    "lacks: horoscope": lambda m: with_fusion(m, tree_codes=["horoscope", *m.fusion.tree_codes[1:]]),
    "meta-learner has another shape": lambda m: with_fusion(m, tree_codes=m.fusion.tree_codes[:2]),
    "memory has another shape": lambda m: with_network(m, gru=m.networks[0].gru._replace(memory_bias=np.zeros(3))),
    "does not fit this release": lambda m: with_network(m, onnx=m.behavior.sequence_networks[0]),
    "no numbers": lambda m: with_fusion(m, trees=m.fusion.trees.scaled(np.nan)),
    "ring finder has another shape": lambda m: replace(m, ring_trees={"hindsight0": m.fusion.trees}),
}


@pytest.mark.parametrize("cause", MISMATCHES)
def test_a_mismatched_model_is_refused_with_the_cause(model, tmp_path, cause):
    home = Home(tmp_path)
    with pytest.raises(RingfenceError, match=cause):
        vetted_model(home, save_model(home, MISMATCHES[cause](model)))


def test_an_edited_cut_or_missing_file_is_refused(model, tmp_path):
    folder = tmp_path / "models" / save_model(home := Home(tmp_path), model)
    assert vetted_model(home, "v1").fusion.thresholds == model.thresholds
    for path in list(folder.iterdir()):
        whole = path.read_bytes()
        for harm in (lambda: path.write_bytes(whole[: len(whole) // 2]), path.unlink):  # noqa: B023
            harm()
            with pytest.raises(RingfenceError, match="damaged"):
                vetted_model(home, "v1")
        path.write_bytes(whole)
    manifest = json.loads((folder / "model.json").read_text())
    manifest["fusions"]["payments"]["thresholds"]["review"] = 99
    (folder / "model.json").write_text(json.dumps(manifest))
    with pytest.raises(RingfenceError, match=r"model\.json does not match"):
        vetted_model(home, "v1")
