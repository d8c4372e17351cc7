"""GNN training on `rings`: against PyG's stock TGN, and on two workers of a two-node Ray cluster against one.

python benchmarks/training.py --data ../shared/data [--runs tgn,workers] [--seeds 3]
"""

import argparse
import json
import os
import runpy
import time
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
import torch
from harness import report
from sklearn.metrics import average_precision_score
from stock_tgn import StockTgn

from ringfence.core import clock
from ringfence.core.progress import say
from ringfence.core.rows import PAYMENT
from ringfence.core.teams import ALONE, Combiner, Team
from ringfence.engine.cluster import private_ray
from ringfence.gnn.fitting import Lesson, fit_network
from ringfence.gnn.sampling import sample
from ringfence.gnn.scorer import ExportedNetwork, GnnScorer
from ringfence.graph.index import LiveIndex
from ringfence.training.examples import choose_examples
from ringfence.training.history import History
from ringfence.training.parallel import Workers

TGN_EPOCHS = 5


def indexed(rows: np.ndarray) -> LiveIndex:
    (index := LiveIndex()).take(rows.copy(), keep=True)
    return index


class Rings:
    def __init__(self, data: Path) -> None:
        task = json.loads((data / "benchmarks/rings/task.json").read_text())
        history, cut = History(data / "benchmarks/rings/input"), pd.Timestamp(task["train_until"]).value // 1000
        self.past, self.index = history.rows[history.rows["time"] < cut], indexed(history.rows)
        self.matured = cut - clock.parse_duration("label_delay", task["label_delay"])
        self.first = int((self.past["kind"] == PAYMENT).sum())
        later = history.payments(self.index.payments["seq"][self.first :].tolist()).values()
        truth = pd.read_parquet(data / "benchmarks/rings/truth.parquet").set_index("id").fraud
        self.truth = truth[[payment.id for payment in later]].to_numpy()

    def lesson(self) -> tuple[LiveIndex, Lesson]:
        examples = choose_examples(index := indexed(self.past), self.past, self.matured, np.random.default_rng(0))
        around = sample(index, examples.payments)
        return index, Lesson(around, examples.targets, examples.emphasis, examples.represents)

    def precision(self, network: ExportedNetwork) -> float:
        later = np.arange(self.first, self.index.payment_count, dtype=np.int32)
        return round(average_precision_score(self.truth, GnnScorer(self.index, [network]).measure(later)[:, 0]), 4)


class Counting(Team, Combiner):
    """Trains alone, and counts the payments that it learns from."""

    events = 0

    def combiner(self, name: str) -> Combiner:
        return self

    def own_share(self, batch: np.ndarray) -> np.ndarray:
        self.events += len(batch)
        return batch


def against_tgn(rings: Rings) -> dict[str, Any]:
    """An event is one payment taken once through a forward and a backward pass.

    Ours learns from a sample in each epoch, and only that sample counts. Its time holds all else too: indexing and
    sampling the history, replaying its memory, looking for hard examples, and the export.
    """
    torch.set_num_threads(1)
    index, lesson = rings.lesson()
    fit_network(index, lesson, 0, 0.01)  # so that neither side is timed loading code
    start = time.process_time()
    network = fit_network(*rings.lesson(), 0, team=(counting := Counting()))
    ours = {"cpu_s": time.process_time() - start, "events": counting.events, "ap": rings.precision(network)}

    fraud, payments = np.zeros(rings.index.payment_count), rings.index.payments
    fraud[lesson.around.payments] = lesson.targets[:, 0]
    torch.manual_seed(0)
    tgn = StockTgn(rings.index.parties, payments["time"] // 10**6, payments["amount"].clip(0), fraud)
    stock = {"cpu_s": 0.0, "events": TGN_EPOCHS * rings.first, "ap": 0.0}
    for epoch in range(TGN_EPOCHS):
        start = time.process_time()
        tgn.learn_once(rings.first)
        stock["cpu_s"] += time.process_time() - start
        precision = round(average_precision_score(rings.truth, tgn.go_on_from(rings.first)), 4)
        stock["ap"] = max(stock["ap"], precision)  # its best epoch, in its favour
        say(f"TGN, epoch {epoch + 1}: AP {precision}")
    for side in (ours, stock):
        side |= {"cpu_us_per_event": round(side["cpu_s"] / side["events"] * 1e6, 1), "cpu_s": round(side["cpu_s"], 1)}
    return {"vs_pyg_tgn": round(stock["cpu_us_per_event"] / ours["cpu_us_per_event"], 2), "ours": ours, "tgn": stock}


def two_workers(rings: Rings, seeds: int = 3) -> dict[str, Any]:
    index, lesson = rings.lesson()

    def fit_each(team: Team) -> list[ExportedNetwork]:
        return [fit_network(index, lesson, seed, team=team) for seed in range(seeds)]

    two_nodes = runpy.run_path(str(Path(__file__).parents[1] / "tests/clusters.py"))["two_nodes"]
    with two_nodes() as cluster, patch.dict(os.environ, cluster.environment), private_ray():
        shared = (workers := Workers(2, say)).spread(fit_each)
    one, two = ([rings.precision(network) for network in networks] for networks in (fit_each(ALONE), shared))
    ratio = round(sum(two) / sum(one), 3)
    return {"two_workers_over_one": ratio, "one_worker_ap": one, "two_workers_ap": two, "nodes": workers.nodes_used}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--runs", default="tgn,workers")
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    rings, runs = Rings(options.data), options.runs.split(",")
    figures = against_tgn(rings) if "tgn" in runs else {}
    report(figures | (two_workers(rings, options.seeds) if "workers" in runs else {}))


if __name__ == "__main__":
    main()
