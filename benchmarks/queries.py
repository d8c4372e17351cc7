"""Times the query library on a simulated bank of 1M payments with a 100,000-edge hub, and checks it on planted cycles.

python benchmarks/queries.py [--data ../shared/data] [--keep DIR]
"""

import argparse
import random
import tempfile
import time
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from harness import report, ringfence, serving

from ringfence.cases.library import library
from ringfence.cases.queries import run_query
from ringfence.core.home import Home
from ringfence.core.progress import say
from ringfence.graph.neo4j_server import neo4j_for
from ringfence.graph.store import Store
from ringfence.sources import simulator

CUSTOMERS, DAYS, HUB_EDGES = 16_000, 120, 100_000
WARM_UPS, RUNS = 15, 60
ANCHORS = {
    "account": "MATCH (a:Account) RETURN a.accountNumber AS value ORDER BY rand() LIMIT 100",
    "suspect": "MATCH (a:Account)-[:MEMBER_OF]->() RETURN a.accountNumber AS value ORDER BY rand() LIMIT 100",
    "id": "MATCH (t:Transaction) WHERE t.payee IS NOT NULL RETURN t.transactionId AS value ORDER BY rand() LIMIT 100",
    "fraud": "MATCH (t:Transaction)-[:PART_OF]->() RETURN t.transactionId AS value ORDER BY rand() LIMIT 100",
    "at_hub": "MATCH (:Account {accountNumber: $hub})-[:PERFORMS|BENEFITS_TO]-(t) RETURN t.transactionId AS value"
    " ORDER BY rand() LIMIT 100",
    "ring": "MATCH (r:Ring) RETURN r.ringId AS value ORDER BY rand() LIMIT 100",
}


def build(folder: Path) -> None:
    bank = simulator.simulate(0, CUSTOMERS, DAYS)
    hub = bank.new_person(0, "WEST")
    hub.account = "HUB"
    for _ in range(HUB_EDGES):
        payer, payee = bank.random.sample([hub, bank.random.choice(bank.people)], 2)
        bank.pay(bank.moment(), payer, bank.amount(60), payee=payee)
    for payment in bank.payments:
        payment["status"] = None if payment["status"] == "settled" else payment["status"]
    simulator.write_folder(bank, folder / "bank")
    ringfence("import", folder / "bank", "--home", folder / "home")


def seconds(store: Store, name: str, given: dict[str, Any]) -> float:
    start = time.perf_counter()
    run_query(store, name, given)
    return time.perf_counter() - start


def time_library(store: Store) -> dict[str, Any]:
    """A tenth of the anchors are the hub or its payments, and nearly half are in rings."""
    pool = {kind: [row["value"] for row in store.read(cypher, hub="HUB")] for kind, cypher in ANCHORS.items()}
    mixes = {
        "account": pool["account"][:45] + pool["suspect"][:45] + ["HUB"] * 10,
        "id": pool["id"][:45] + pool["fraud"][:45] + pool["at_hub"][:10],
        "ring": pool["ring"],
    }
    anchored, sweeps, generator = {}, {}, random.Random(0)
    for name, query in library().items():
        if anchor := next((anchor for anchor in mixes if anchor in query.parameters), None):
            times = [seconds(store, name, {anchor: generator.choice(mixes[anchor])}) for _ in range(WARM_UPS + RUNS)]
            anchored[name] = round(1000 * float(np.percentile(times[WARM_UPS:], 95)), 1)
        elif all(parameter.default for parameter in query.parameters.values()):
            whole = {"days": DAYS} if "days" in query.parameters else {}
            sweeps[name] = {
                "default": round(seconds(store, name, {}), 2),
                "all_days": round(seconds(store, name, whole), 2),
            }
        say(f"{name}: {anchored.get(name) or sweeps.get(name)}")
    return {
        "payments": store.read("RETURN COUNT { (:Transaction) } AS count")[0]["count"],
        "anchored_p95_ms": max(anchored.values()),
        "sweep_max_s": max(max(times.values()) for times in sweeps.values()),
        "anchored": anchored,
        "sweeps": sweeps,
    }


def planted_cycles(benchmark: Path, home: Path) -> dict[str, int]:
    """A planted cycle is a ring whose payments, in time order, go once round. It is sought from its first payer."""
    payments = pd.read_parquet(benchmark / "input/transactions.parquet")
    rings = pd.read_parquet(benchmark / "truth.parquet").dropna(subset="ring").merge(payments).sort_values("time")
    labelled = pd.read_parquet(benchmark / "input/labels.parquet").merge(payments).sort_values("time")
    cycles = [
        ring
        for _, ring in [*rings.groupby("ring"), *labelled.groupby("reported_at")]
        if 2 <= len(ring) <= 12
        and list(ring.payee) == [*ring.payer[1:], ring.payer.iloc[0]]
        and nx.from_pandas_edgelist(ring, "payer", "payee").number_of_nodes() == len(ring)
    ]
    ringfence("import", benchmark / "input", "--home", home)
    with neo4j_for(Home(home)) as neo4j, Store(neo4j.address()) as store:
        found = 0
        for ring in cycles:
            given = {"account": ring.payer.iloc[0], "until": ring.time.iloc[-1] + pd.Timedelta("1D")}
            answer = run_query(store, "cycles", given | {"hops": 12, "maxLoss": None})
            found += any(row["payments"] == list(ring.id) for row in answer.rows)
    return {"planted_cycles": len(cycles), "planted_cycles_found": found}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="the outside data, for the planted cycles")
    parser.add_argument("--keep", type=Path, help="build the graph here, or use the one that is here")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.keep or Path(scratch)).absolute()
        if not (home := folder / "home").exists():
            build(folder)
        with serving(home), neo4j_for(Home(home)) as neo4j, Store(neo4j.address()) as store:
            while ringfence("status", "--home", home)["ring_lag_events"]:
                time.sleep(2)
            figures = {"simulated": True} | time_library(store)
        report(figures | (planted_cycles(options.data / "benchmarks/rings", folder / "rings") if options.data else {}))


if __name__ == "__main__":
    main()
