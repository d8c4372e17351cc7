"""Backtests on the four benchmarks, judged by their own score.py: means over seeds, ablations, and no labels at all.

python benchmarks/detection.py --data ../shared/data [--seeds 3] [--runs rings,bitcoin,…]
"""

import argparse
import json
import os
import runpy
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from harness import RINGFENCE, report
from sklearn.metrics import average_precision_score

from ringfence.core.progress import say
from ringfence.training.report import share_moved_when_flagged

# A benchmark, then "-" and a part to leave out.
RUNS = "rings,bitcoin,p2p,cards,rings-labels,rings-gnn,rings-graph_features,rings-behavior,bitcoin-gnn"
RESAMPLES = 500


def backtest(benchmark: Path, without: str, seed: int, out: Path) -> dict[str, float]:
    task, data = json.loads((benchmark / "task.json").read_text()), benchmark / "input"
    options = ["--train-until", task["train_until"], "--label-delay", task["label_delay"], "--seed", str(seed)]
    if without == "labels":
        data = data / "transactions.parquet"
    elif without:
        options += ["--without", without]
    start = time.perf_counter()
    process = subprocess.Popen([RINGFENCE, "backtest", data, *options, "--out", out], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, "the backtest failed"
    return {"seconds": time.perf_counter() - start, "peak_gb": usage.ru_maxrss / 2**20}


def further_figures(benchmark: Path, out: Path, judge: Any) -> dict[str, float]:
    scores = pd.read_parquet(out / "scores.parquet")
    rows = pd.read_parquet(benchmark / "truth.parquet").merge(scores)
    rows = rows.merge(pd.read_parquet(benchmark / "input/transactions.parquet"), on="id").sort_values("time")
    payers, random = rows.groupby("payer")[["fraud", "score"]].max().to_numpy(float), np.random.default_rng(0)
    draws = [average_precision_score(*random.choice(payers, len(payers)).T) for _ in range(RESAMPLES)]
    figures = dict(zip(("payer_ap_low", "payer_ap_high"), np.quantile(draws, [0.025, 0.975]).tolist(), strict=True))
    if "gnn" in rows:
        figures["gnn_ap"] = judge["transaction_metrics"](rows.assign(score=rows.gnn))["ap"]
    if "ring" in rows:
        rings = [ring for _, ring in rows.groupby("ring") if len(ring) >= 3]
        moved = [share_moved_when_flagged(list(ring.amount), list(ring.action != "allow")) for ring in rings]
        figures["median_share_moved_when_flagged"] = float(np.median(moved))
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--runs", default=RUNS)
    options = parser.parse_args()
    judge, results = runpy.run_path(str(options.data / "../bench/score.py")), {}
    for run in options.runs.split(","):
        name, _, without = run.partition("-")
        benchmark, trials = options.data / "benchmarks" / name, []
        for seed in range(options.seeds):
            with tempfile.TemporaryDirectory() as folder:
                cost = backtest(benchmark, without, seed, out := Path(folder))
                trials.append(judge["judge"](benchmark, out) | further_figures(benchmark, out, judge) | cost)
            say(f"{run}, seed {seed}: {json.dumps(trials[-1])}")
        results[run] = pd.DataFrame(trials).mean().round(3).to_dict()
        say(f"{run}: {json.dumps(results[run])}")
    report(results)


if __name__ == "__main__":
    main()
