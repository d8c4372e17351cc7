"""How faithful and how quick explanations are, whether alert budgets hold, and whether decisions replay.

python benchmarks/explanations.py --data ../shared/data [--runs edges,service,budget] [--keep DIR] [--tuning]

With --tuning, `edges` trains on less, and is judged on the time before the benchmark's cut.
"""

import argparse
import json
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from harness import RINGFENCE, report, ringfence, serving

from ringfence.core.fields import parse_time
from ringfence.core.home import Home
from ringfence.core.progress import say
from ringfence.core.rows import PAYMENT
from ringfence.core.scorer import PAYMENT_EDGE
from ringfence.engine.answers import Answerer
from ringfence.engine.citing import Citation
from ringfence.engine.engine import Engine
from ringfence.engine.model import Model, load_model, save_model, versions
from ringfence.gnn.sampling import sample
from ringfence.server.client import Client
from ringfence.server.wire import event_message
from ringfence.training.fit import fit_model
from ringfence.training.history import History
from ringfence.training.recipe import Recipe

TUNING_CUT = "2017-12-16"
TIMED, REPLAYED = 300, 1_000
BUDGET = {"step_up": 0.01, "review": 0.002, "block": 0.0002}
CHANGED_POLICY = """format = 1
model_may_block = true
weights = { graph = 1.2 }
budget = { review = "1%", block = "1%" }
breaker = { blocks = "3%", window = 200 }
rule = [{ name = "large", action = "review", when = { currency = "", amount = { above = 900 }, paid_before = 0 } }]
"""


class Rings:
    """The `rings` benchmark, and a model from before its cut."""

    def __init__(self, data: Path, folder: Path, tuning: bool) -> None:
        self.data, self.folder, self.tuning = data, folder, tuning
        self.benchmark, self.home = data / "benchmarks/rings", Home(folder / "home")
        self.until = json.loads((self.benchmark / "task.json").read_text())["train_until"]
        self.cut = parse_time("cut", TUNING_CUT if tuning else self.until)

    @cached_property
    def history(self) -> History:
        return History(self.benchmark / "input")

    @cached_property
    def model(self) -> Model:
        if not versions(self.home):
            rows, recipe = self.history.rows, Recipe(label_delay=86_400 * 10**6)
            save_model(self.home, fit_model(rows[rows["time"] < self.cut], self.cut, recipe, say))
        return load_model(self.home, "v1")

    def true_rings(self, ids: list[str]) -> np.ndarray:
        """Each payment's ring, or -1. Before the cut, a ring's labels share their time."""
        labels = pd.read_parquet(self.benchmark / "input/labels.parquet").query("fraud").set_index("id").reported_at
        truth = pd.read_parquet(self.benchmark / "truth.parquet").set_index("id").ring
        return pd.factorize((labels if self.tuning else truth).reindex(ids))[0]


def within_two_hops(parties: np.ndarray, at_node: dict[int, list[int]], number: int) -> np.ndarray:
    def earlier(nodes: Iterable[int]) -> np.ndarray:
        found = np.unique([payment for node in set(nodes) for payment in at_node[node]])
        return found[found < number]

    return earlier(parties[[number, *earlier(parties[number].tolist())]].ravel().tolist())


def edges(rings: Rings) -> dict[str, float]:
    rows, random = rings.history.rows, np.random.default_rng(0)
    if rings.tuning:  # as after the real cut, no more labels come
        rows = rows[np.where(rows["kind"] == PAYMENT, parse_time("cut", rings.until), rings.cut) > rows["time"]]
    (engine := Engine(rings.model)).apply(rows)
    index, panel, answerer, at_node = engine.index, engine.payments, Answerer(engine), defaultdict(list)
    for number, ends in enumerate(index.parties.tolist()):
        for node in ends:
            at_node[node].append(number)
    ring_of = rings.true_rings([event.id for event in rings.history.payments(index.payments["seq"].tolist()).values()])
    numbers = np.flatnonzero(index.payments["time"] >= rings.cut).astype(np.int32)
    measured = []
    for number in numbers[answerer.grade(panel.score(numbers)).flagged]:
        scores, start = panel.score(number[None]), time.perf_counter()
        grounds, cited = answerer.cite(scores, answerer.grade(scores), 0)
        row = {"citing_ms": 1000 * (time.perf_counter() - start), "edges": len(cited)}
        near, around = within_two_hops(index.parties, at_node, number), sample(index, number[None])
        seen = np.setdiff1d(np.append(around.first, around.second) >> 1, [-1])
        removals = {"fidelity_drop": cited} | {
            name: [Citation(0, PAYMENT_EDGE, 0, earlier) for earlier in random.permutation(pool)[: len(cited)]]
            for name, pool in (("random_drop", near), ("random_seen_drop", seen))
        }
        for name, removed in removals.items():
            row[name] = scores.log_odds[0] - answerer.citer.without(scores, grounds, removed).log_odds[0]
        true = set(near[(ring_of[near] == ring_of[number]) & (ring_of[near] >= 0)].tolist())
        shown = {citation.number for citation in cited if citation.kind == PAYMENT_EDGE}
        row["precision_on_all"] = len(shown & true) / max(len(shown), 1)
        if true:
            row |= {"edge_precision": row["precision_on_all"], "edge_recall": len(shown & true) / len(true)}
        measured.append(row)
    means = (table := pd.DataFrame(measured)).mean()
    counts = {"flagged": len(table), "flagged_with_earlier_ring_edges": int(table.edge_recall.count())}
    return counts | means.to_dict() | {"fidelity_margin": means.fidelity_drop - means.random_drop}


def p95_ms(call: Callable[[str], Any], ids: Iterable[str]) -> float:
    times = []
    for id in ids:
        start = time.perf_counter()
        call(id)
        times.append(1000 * (time.perf_counter() - start))
    return float(np.percentile(times, 95))


def service(rings: Rings) -> dict[str, float]:
    """History is imported, and the rest is scored live: across a restart, a policy change and a model change."""
    rows, random, figures, decisions = rings.history.rows, np.random.default_rng(0), {}, []
    live = rings.history.payments(rows["seq"][(rows["kind"] == PAYMENT) & (rows["time"] >= rings.cut)].tolist())
    messages = [event_message(payment).payment for payment in live.values()]
    quarters = iter(np.array_split(np.arange(len(messages)), 4))

    def score_a_quarter(client: Client) -> None:
        quarter = next(quarters)
        for batch in np.split(quarter, np.unique(random.integers(1, len(quarter), 150))):
            decisions.extend(client.score_batch([messages[at] for at in batch]))

    def command(*arguments: object) -> None:
        subprocess.run([RINGFENCE, *map(str, arguments), "--home", home.path], check=True, stdout=subprocess.DEVNULL)

    with tempfile.TemporaryDirectory() as scratch:
        home, past = Home(Path(scratch, "home")), Path(scratch, "past")
        past.mkdir()
        for name, column in (("transactions", "time"), ("labels", "reported_at")):
            table = pd.read_parquet(rings.benchmark / f"input/{name}.parquet")
            table[table[column] < rings.until].to_parquet(past / f"{name}.parquet")
        command("import", past)
        command("model", "promote", save_model(home, rings.model))
        command("train", "--effort", 0.05, "--without", "behavior")
        with serving(home.path), Client.for_home(home.path) as client:
            score_a_quarter(client)
        with serving(home.path), Client.for_home(home.path) as client:
            score_a_quarter(client)
            while (status := client.status()).graph_lag_events or status.ring_lag_events:
                time.sleep(0.2)
            flagged = [decision.id for decision in decisions if decision.action != "allow"]
            cases = ringfence("query", "MATCH (c:Case) RETURN collect(c.caseId) AS ids", "--home", home.path)["ids"]
            figures["first_explain_ms"] = p95_ms(client.explain, flagged[:1])
            figures["explain_ms"] = p95_ms(client.explain, random.permutation(flagged)[:TIMED].tolist())
            figures["report_ms"] = p95_ms(client.report, random.permutation(cases)[:TIMED].tolist())
            figures["explain_with_plots_ms"] = p95_ms(lambda id: client.explain(id, plots=True), flagged[:41])
            (policy := Path(scratch, "policy.toml")).write_text(CHANGED_POLICY)
            command("policy", "apply", policy)
            score_a_quarter(client)
            command("model", "promote", "v2")
            score_a_quarter(client)
        sides = ([d.id for d in decisions if (d.action == "allow") == allowed] for allowed in (True, False))
        chosen, start = [id for ids in sides for id in random.permutation(ids)[: REPLAYED // 2]], time.perf_counter()
        done = subprocess.run([RINGFENCE, "replay", *chosen, "--json", "--home", home.path], stdout=subprocess.PIPE)
        results = [json.loads(line) for line in done.stdout.splitlines()]
        say(f"Differences: {[(result['id'], result['differences']) for result in results if not result['matches']]}")
        matching = sum(result["matches"] for result in results)
        return figures | {"replay_match": matching / REPLAYED, "replay_s": time.perf_counter() - start}


def budget(rings: Rings) -> dict[str, Any]:
    """On `cards`. An alert is a review or a block."""
    benchmark, policy, out = rings.data / "benchmarks/cards", rings.folder / "budget.toml", rings.folder / "cards"
    shares = "".join(f'{action} = "{100 * share:g}%"\n' for action, share in BUDGET.items())
    policy.write_text(f"format = 1\nmodel_may_block = true\n[budget]\n{shares}")
    task = json.loads((benchmark / "task.json").read_text())
    options = ["--train-until", task["train_until"], "--label-delay", task["label_delay"], "--policy", policy]
    ringfence("backtest", benchmark / "input", *options, "--out", out)
    scores = pd.read_parquet(out / "scores.parquet")
    delivered = scores.action.value_counts(normalize=True).reindex(list(BUDGET)).fillna(0)
    alerts = (delivered.review + delivered.block) / (BUDGET["review"] + BUDGET["block"])
    judged = pd.read_parquet(benchmark / "truth.parquet").merge(scores)
    bands = judged.groupby(pd.cut(judged.score, [0, 1, 10, 50, 90, 100]).astype(str))
    calibration = {band: [round(own.score.mean() / 100, 4), round(own.fraud.mean(), 4)] for band, own in bands}
    ratios = {f"{action}_ratio": delivered[action] / share for action, share in BUDGET.items()}
    return {"budget_ratio": alerts, **ratios, "probability_and_fraud_rate": calibration}


def main() -> None:
    runs = {run.__name__: run for run in (edges, service, budget)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--runs", default=",".join(runs))
    parser.add_argument("--keep", type=Path, help="train the model here, or use the one that is here")
    parser.add_argument("--tuning", action="store_true")
    options, figures = parser.parse_args(), {}
    with tempfile.TemporaryDirectory() as scratch:
        (folder := options.keep or Path(scratch)).mkdir(exist_ok=True)
        rings = Rings(options.data, folder, options.tuning)
        for name in options.runs.split(","):
            figures |= (found := runs[name](rings))
            say(f"{name}: {found}")
    report(figures)


if __name__ == "__main__":
    main()
