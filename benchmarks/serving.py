"""Times the whole service on a simulated bank with a million payments of history, beside two references.

python benchmarks/serving.py [--keep DIR] [--only service,textbook,commands,engine,import,cluster,training --data DIR]
"""

import argparse
import asyncio
import itertools
import json
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import banks
import numpy as np
import uvloop
from commands import time_commands
from harness import report, ringfence, serving
from load import Call, GraphLag, at_rate, calls_to, calls_to_home, payments_in, scored_at_rate, singly

from ringfence.core.home import Home
from ringfence.core.progress import say
from ringfence.proto import ringfence_pb2 as pb
from ringfence.server.client import Client

PARTS = ("service", "textbook", "commands", "engine", "import", "cluster", "training")
SECONDS, RUNG_SECONDS, BATCH = 20, 8, 200
BUDGET_MS, LONGEST_LAG_S = 100, 5
RATES = (10, 15, 20, 30, 40, 60, 80, 120, 160, 240, 320, 480, 640, 800, 1000, 1300, 1600, 2000, 2500, 3000)
Figures = dict[str, Any]


@contextmanager
def reference(*arguments: object) -> Iterator[str]:
    command = [sys.executable, Path(__file__).with_name("references.py"), *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            yield f"127.0.0.1:{int(server.stdout.readline())}"
        finally:
            server.kill()


def wait_for(condition: Callable[[], Any]) -> None:
    while not condition():
        time.sleep(0.2)


def settle(client: Client) -> None:
    wait_for(lambda: (status := client.status()).graph_lag_events == status.ring_lag_events == 0)


def drain(client: Client) -> None:
    """So that no run is charged with the backlog of the one before."""
    wait_for(lambda: (status := client.status()).graph_lag_events == status.awaiting_rescore == 0)


async def highest_rate(call: Call, payments: Iterator[pb.Payment], first: int) -> int:
    """With a p99 inside the budget. Two misses in a row end the climb."""
    best = misses = 0
    for rate in RATES[RATES.index(first) :]:
        p99 = (await scored_at_rate(call, singly(payments, rate * RUNG_SECONDS), rate)).percentiles()[1]
        say(f"{rate} a second: p99 {p99} ms")
        best, misses = (rate, 0) if p99 < BUDGET_MS else (best, misses + 1)
        if misses == 2:
            break
    return best


async def unary(home: Home, client: Client, payments: Iterator[pb.Payment]) -> Figures:
    figures = {}
    with reference("echo") as address:
        async with calls_to_home(home) as method, calls_to(address) as floor:
            await at_rate(method("Score"), singly(payments, 400 * 45), 400)  # Java compiles Neo4j meanwhile
            for name, rate in (("light", 100), ("loaded", 1000)):
                for prefix, call in (("echo_", floor("Score")), ("", method("Score"))):
                    drain(client)
                    run = await scored_at_rate(call, singly(payments, rate * SECONDS), rate)
                    figures[f"{prefix}{name}_p50_ms"], figures[f"{prefix}{name}_p99_ms"] = run.percentiles()
                    say(f"{prefix}{name}: {run.percentiles()}")
            drain(client)
            return figures | {"rate_in_budget_per_s": await highest_rate(method("Score"), payments, 320)}


async def sustained(home: Home, payments: Iterator[pb.Payment], rate: int, seconds: int) -> Figures | None:
    """None if any payment failed or was degraded, or the graph fell behind."""
    batches = (pb.ScoreBatchRequest(payments=itertools.islice(payments, BATCH)) for _ in range(rate * seconds // BATCH))
    requests = [batch.SerializeToString() for batch in batches]
    async with calls_to_home(home) as method:
        watching = asyncio.create_task((lag := GraphLag(method("GetStatus"))).watch())
        run = await at_rate(method("ScoreBatch"), requests, rate / BATCH, lambda: lag.worst_s >= LONGEST_LAG_S)
        watching.cancel()
    results = (result for reply in run.replies for result in pb.ScoreBatchResponse.FromString(reply or b"").results)
    actions = [result.decision.action for result in results if result.decision.id and not result.decision.degraded]
    say(f"{rate} a second for {len(run.replies) * BATCH / rate:.0f} s: {run.percentiles()} ms, lag {lag.worst_s:.1f} s")
    if len(actions) < len(requests) * BATCH or lag.worst_s >= LONGEST_LAG_S:
        return None
    figures = {"sustained_per_s": rate, "sustained_s": seconds, "sustained_lag_s": round(lag.worst_s, 1)}
    flagged = round(np.mean([action != "allow" for action in actions]), 3)
    return figures | dict(zip(("batch_p50_ms", "batch_p99_ms"), run.percentiles(), strict=True), flagged_share=flagged)


async def textbook(home: Home, payments: Iterator[pb.Payment]) -> int:
    with reference("textbook", home.path) as address:
        async with calls_to(address) as method:
            await at_rate(method("Score"), singly(payments, 600), 30)
            return await highest_rate(method("Score"), payments, 20)


def service(root: Path, options: argparse.Namespace) -> Iterator[Figures]:
    prepared = banks.large_home(root)
    if not any(prepared.snapshots.iterdir()):
        start = time.perf_counter()
        with serving(prepared.path), Client.for_home(prepared.path) as client:
            yield {"first_start_s": round(time.perf_counter() - start, 1)}
            settle(client)
    home, payments = banks.copy_of(prepared, "loaded"), payments_in(root / "large/live/transactions.parquet")
    subprocess.run(["sync"], check=True)
    start = time.perf_counter()
    with serving(home.path), Client.for_home(home.path) as client:
        yield {"restart_s": round(time.perf_counter() - start, 1)}
        settle(client)
        if "service" in options.only:
            yield (figures := uvloop.run(unary(home, client, payments)))
            for rate in range(options.rate, 0, -250):
                drain(client)
                if held := uvloop.run(sustained(home, payments, rate, options.seconds)):
                    yield held
                    break
        settle(client)
        if "commands" in options.only:
            yield {"large_ms": time_commands(home, payments)}
        if "textbook" in options.only:
            yield {"textbook_per_s": (theirs := uvloop.run(textbook(home, payments)))}
            if "service" in options.only and theirs:
                yield {"vs_textbook": round(figures["rate_in_budget_per_s"] / theirs, 1)}
    if "commands" in options.only:
        with serving((home := banks.copy_of(banks.small_home(root), "loaded")).path):
            yield {"small_ms": time_commands(home, payments_in(root / "small/live/transactions.parquet"))}


def imports(root: Path) -> Figures:
    """Payments alone, from the command's start to its end."""
    import pyarrow.parquet as pq

    folder, figures = banks.simulated(root / "large", banks.LARGE), {}
    shutil.rmtree(home := folder / "imported", ignore_errors=True)
    pq.write_table(pq.read_table(folder / "live/transactions.parquet")[:200_000], later := folder / "later.parquet")
    for key, file in (("import_per_s", folder / "history/transactions.parquet"), ("later_import_per_s", later)):
        start = time.perf_counter()
        payments = ringfence("import", file, "--home", home)["added"]["payments"]
        figures[key] = round(payments / (time.perf_counter() - start))
    shutil.rmtree(home)
    return figures


def script(name: str, *arguments: object) -> Figures:
    command = [sys.executable, Path(__file__).with_name(name), *map(str, arguments)]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.splitlines()[-1])


def measured(root: Path, options: argparse.Namespace) -> Iterator[Figures]:
    if {"service", "textbook", "commands"} & set(options.only):
        yield from service(root, options)
    if "import" in options.only:
        yield imports(root)
    if "engine" in options.only:
        yield script("engine_alone.py", "--keep", root, *(["--snapml", options.snapml] if options.snapml else []))
    if "cluster" in options.only:
        yield script("replicas.py", "--keep", root)
    if "training" in options.only and options.data:
        yield script("training.py", "--data", options.data)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, help="prepare the banks here, or use those that are here")
    parser.add_argument("--only", type=lambda text: text.split(","), default=PARTS)
    parser.add_argument("--data", type=Path, help="the outside data, which the part on training needs")
    parser.add_argument("--snapml", metavar="PYTHON", help="an interpreter that has snapml, to compare features")
    parser.add_argument("--rate", type=int, default=3000, help="the first that is tried for the sustained load")
    parser.add_argument("--seconds", type=int, default=300, help="of the sustained load")
    options, figures = parser.parse_args(), {"simulated": True}
    with tempfile.TemporaryDirectory() as scratch:
        for part in measured((options.keep or Path(scratch)).absolute(), options):
            say(json.dumps(part))
            figures |= part
    report(figures)


if __name__ == "__main__":
    main()
