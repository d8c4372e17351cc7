"""Times each page of the console in Chromium, on a simulated bank of 1M payments and 5,000 open cases.

python benchmarks/console.py [--keep DIR]

A page is usable once its content and charts are drawn and clicks reach the server.
"""

import argparse
import runpy
import subprocess
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np
import pandas as pd
import requests
from harness import RINGFENCE, report, ringfence, serving
from queries import build

from ringfence.core.home import Home
from ringfence.core.progress import say
from ringfence.engine.model import save_model
from ringfence.graph.neo4j_server import running_neo4j
from ringfence.graph.store import Store
from ringfence.proto import ringfence_pb2 as pb
from ringfence.server.client import Client
from ringfence.server.keys import Keys
from ringfence.sources import simulator
from ringfence.training.fit import fit_model
from ringfence.training.history import History
from ringfence.training.recipe import Recipe

CASES, VISITS, BATCH = 5_000, 5, 500
POLICY = 'format = 1\nbudget = { step_up = "0%", review = "15%" }\n'
USABLE = "window.did_handshake && document.querySelector('h1') && !document.querySelector('.nicegui-echart:empty')"
browsing = runpy.run_path(str(Path(__file__).parents[1] / "tests/browsing.py"))


def prepare(folder: Path, home: Home) -> None:
    """The model is from a smaller bank, which is all the same to the console."""
    build(folder)
    simulator.write_folder(simulator.simulate(1), folder / "small")
    rows = History(folder / "small").rows
    version = save_model(home, fit_model(rows, int(rows["time"].max()), Recipe(effort=0.3), say))
    (policy := folder / "policy.toml").write_text(POLICY)
    for command in (["model", "promote", version], ["policy", "apply", policy]):
        subprocess.run([RINGFENCE, *command, "--home", home.path], check=True, stdout=subprocess.DEVNULL)


def count(store: Store, pattern: str) -> int:
    return store.read(f"RETURN COUNT {{ {pattern} }} AS count")[0]["count"]


def fill_queue(folder: Path, client: Client, store: Store) -> None:
    """The last fortnight comes again as the next one, until enough cases are open."""
    payments, shift = pd.read_parquet(folder / "bank/transactions.parquet").sort_values("time"), pd.Timedelta("14D")
    payments = payments[payments.time > payments.time.max() - shift]
    fields = ["payer", "payee", "merchant", "currency", "type", "channel", "device", "ip", "country", "category"]
    messages = (
        pb.Payment(
            id=f"again-{row['id']}",
            time=(row["time"] + shift).to_pydatetime(),
            amount=str(row["amount"]),
            **{name: row[name] for name in fields if pd.notna(row[name])},
        )
        for row in payments.to_dict("records")
    )
    while count(store, "(:Case {status: 'open'})") < CASES:
        client.score_batch([next(messages) for _ in range(BATCH)])
    while (status := client.status()).graph_lag_events or status.ring_lag_events:
        time.sleep(1)
    while count(store, "(c:Case WHERE c.reportedAs IS NULL)"):
        time.sleep(1)


def paths(store: Store) -> dict[str, list[str]]:
    def cases(pattern: str, order: str) -> list[str]:
        cypher = f"MATCH {pattern} WITH DISTINCT c, s ORDER BY {order} LIMIT {VISITS} RETURN c.caseId AS id"
        return [f"/case?id={quote(row['id'], safe='')}" for row in store.read(cypher)]

    top = cases("(s)-[:SUBJECT_OF]->(c:Case {status: 'open'})", "coalesce(c.moneyAtRisk, 0) DESC")
    return {
        name: [f"/{name}".replace("overview", "")] * VISITS
        for name in ("overview", "queue", "staff", "intel", "models")
    } | {
        "search": ["/queue?q=HUB"] * VISITS,
        "top_case": top,
        "largest_ring": cases("(s:Ring {status: 'active'})-[:SUBJECT_OF]->(c)", "s.payments DESC"),
        "busiest_account": cases("(s:Account)-[:SUBJECT_OF]->(c)", "COUNT { (s)--() } DESC"),
        "staff_case": cases("(s:Employee)-[:SUBJECT_OF]->(c)", "c.riskScore DESC"),
    }


def time_pages(url: str, key: str, pages: dict[str, list[str]]) -> dict[str, Any]:
    """One log-in, with an empty cache. No page has been opened before on this service."""
    times: dict[str, list[int]] = {name: [] for name in pages}
    with browsing["chromium"]() as browser:
        page = browser.new_page(viewport=browsing["DESKTOP"])
        browsing["log_in"](page, f"{url}/login?next=/style.css", key)
        for name, own in pages.items():
            for path in own:
                page.goto("about:blank")
                start = time.perf_counter()
                page.goto(url + path, wait_until="commit")
                page.wait_for_function(USABLE)
                times[name].append(round(1000 * (time.perf_counter() - start)))
            say(f"{name}: {times[name]}")
    medians = {name: float(np.median(own)) for name, own in times.items()}
    return {
        "slowest_page_ms": max(map(max, times.values())),
        "slowest_median_ms": max(medians.values()),
        "pages": times,
    }


def time_rest(url: str, key: str, client: Client) -> dict[str, float]:
    """Medians. Scoring is timed beside gRPC, on payments of the same kind."""
    session, times = requests.Session(), {}
    session.headers["authorization"], session.trust_env = f"Bearer {key}", False
    payment = {"payer": "HUB", "payee": "someone", "amount": "5.00", "currency": "EUR"}
    moment = datetime.fromtimestamp(simulator.USUAL_END, UTC)
    calls = {
        "grpc_score": lambda id: client.score(pb.Payment(id=id, time=moment, **payment)),
        "rest_score": lambda id: session.post(
            f"{url}/v1/score", json=payment | {"id": id, "time": moment.isoformat()}
        ).raise_for_status(),
    } | {
        f"rest_{path.split('/')[0]}": lambda _, path=path: session.get(f"{url}/v1/{path}").raise_for_status()
        for path in ("cases", "alerts", "rings", "statistics", "entities/account/HUB")
    }
    for _ in range(30):
        for name, call in calls.items():
            start = time.perf_counter()
            call(str(time.time_ns()))
            times.setdefault(f"{name}_ms", []).append(1000 * (time.perf_counter() - start))
    return {name: round(float(np.median(own)), 1) for name, own in times.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, help="build the home here, or use the one that is here")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        home = Home((folder := (options.keep or Path(scratch)).absolute()) / "home")
        if not home.path.exists():
            prepare(folder, home)
        with serving(home.path), Client.for_home(home.path) as client, Store(running_neo4j(home)) as store:
            fill_queue(folder, client, store)
            sizes = {"payments": count(store, "(:Transaction)"), "cases": count(store, "(:Case {status: 'open'})")}
            url, key = ringfence("status", "--home", home.path)["console_url"], Keys(home).own()
            report({"simulated": True} | sizes | time_pages(url, key, paths(store)) | time_rest(url, key, client))


if __name__ == "__main__":
    main()
