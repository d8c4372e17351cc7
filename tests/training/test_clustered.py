"""The real `train` on a two-node cluster, federated and data-parallel, in a network namespace with only loopback."""

import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from clusters import two_nodes
from helpers import Command, all_payments, isolated
from sklearn.metrics import average_precision_score
from tracing import only_loopback

from ringfence.core.home import Home
from ringfence.engine.engine import Engine
from ringfence.engine.model import load_model
from ringfence.graph import neo4j_install
from ringfence.graph.neo4j_server import neo4j_for
from ringfence.sources import simulator
from ringfence.training.history import History


def train_both_ways(folder):
    with ExitStack() as stack:
        for name in "ab":
            stack.enter_context(neo4j_for(Home(folder / name)))
            Command(folder / name)("import", folder / f"{name}-data")
        command = Command(folder / "a", **stack.enter_context(two_nodes()).environment)
        sites = ["--site", "a", "--site", f"127.0.0.1:{folder / 'b'}"]
        (federated,) = command.json("train", "--federated", *sites, "--effort", 0.15)
        assert list(federated["models"].values()) == [{"version": "v1", "live": True}] * 2
        assert "2 workers on 2 nodes" in command("train", "--effort", 0.15).stderr


@pytest.mark.long
@pytest.mark.timeout(3000)
def test_sites_and_workers_train_usable_models_and_call_nobody(tmp_path):
    neo4j_install.jars()
    for seed, name in enumerate("ab"):
        simulator.write_folder(simulator.simulate(seed, 300, 45), tmp_path / f"{name}-data")
    # The second site has no log-ins and no staff, and other columns.
    for table in ("sessions", "staff"):
        (tmp_path / f"b-data/{table}.parquet").unlink()
    payments = pd.read_parquet(path := tmp_path / "b-data/transactions.parquet")
    payments.rename(columns={"category": "trade"}).drop(columns="ip").to_parquet(path)

    paths = os.pathsep.join(filter(None, [str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH")]))
    with only_loopback(tmp_path) as traced:
        command = [*isolated(), *traced, sys.executable, __file__, tmp_path]
        done = subprocess.run(command, env=os.environ | {"PYTHONPATH": paths}, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr

    models = [
        (name, load_model(Home(tmp_path / name), version)) for name, version in (("a", "v1"), ("b", "v1"), ("a", "v2"))
    ]
    (_, a), (_, b), _ = models
    np.testing.assert_allclose(a.networks[0].gru.from_message, b.networks[0].gru.from_message, atol=1e-5)
    assert a.card["federation"]["sites"] == 2 and "trade" in b.card["columns"] and "trade" not in a.card["columns"]
    for name, model in models:
        (engine := Engine(model)).apply(History(tmp_path / f"{name}-data").rows)
        fraud = pd.read_parquet(tmp_path / f"{name}-data/truth.parquet").fraud
        assert average_precision_score(fraud, engine.payments.score(all_payments(engine)).log_odds) > 0.4
        # At this effort, a GNN that is trained in one process reaches four to five times chance.
        assert average_precision_score(fraud, engine.gnn.measure(all_payments(engine))[:, 0]) > 3 * fraud.mean()


if __name__ == "__main__":
    train_both_ways(Path(sys.argv[1]))
