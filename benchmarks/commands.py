"""Times the calls and commands other than scoring, against a running service."""

import itertools
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from harness import RINGFENCE

from ringfence.core.home import Home
from ringfence.proto import ringfence_pb2 as pb
from ringfence.server.client import Client


def _milliseconds(work: Callable[[], Any], times: int) -> float:
    took = []
    for _ in range(times):
        start = time.perf_counter()
        work()
        took.append(1000 * (time.perf_counter() - start))
    return round(statistics.median(took), 1)


def time_commands(home: Home, payments: Iterator[pb.Payment]) -> dict[str, float]:
    """A call's median of five, and a command's one run, start-up included."""

    def run(*arguments: object) -> None:
        subprocess.run([RINGFENCE, "--home", home.path, *map(str, arguments)], stdout=subprocess.DEVNULL, check=True)

    with Client.for_home(home.path) as client, tempfile.TemporaryDirectory() as scratch:
        scored = [payment for payment in itertools.islice(payments, 3000) if payment.payer]
        riskiest = max(client.score_batch(scored), key=lambda decision: decision.score).id
        account, ids = scored[0].payer, (payment.id for payment in scored)
        calls = {
            "GetStatus": client.status,
            "Score dry run": lambda: client.score(next(payments), dry_run=True),
            "Score with subgraph": lambda: client.score(next(payments), include_subgraph=True),
            "ScoreBatch 1,000": lambda: client.score_batch(itertools.islice(payments, 1000)),
            "Ingest 1,000": lambda: client.ingest(pb.Event(payment=own) for own in itertools.islice(payments, 1000)),
            "ScoreSession": lambda: client.score_session(pb.Session(id=next(ids), account=account, device="d")),
            "ScoreStaffSession": lambda: client.score_staff_session(pb.StaffSession(id=next(ids), employee="e")),
            "Explain": lambda: client.explain(riskiest),
            "Inspect": lambda: client.inspect(riskiest),
            "Judge": lambda: client.judge(pb.Verdict(subject="transaction", id=next(ids), fraud=False)),
        }
        figures = {name: _milliseconds(call, 5) for name, call in calls.items()}
        (feed := Path(scratch, "feed.txt")).write_text("\n".join(f"198.18.{n // 250}.{n % 250}" for n in range(1000)))
        commands = {
            "status": ("status",),
            "explain": ("explain", riskiest),
            "replay": ("replay", riskiest),
            "rings": ("rings",),
            "query account": ("query", "account", "-p", f"account={account}"),
            "query cases": ("query", "cases"),
            "audit": ("audit",),
            "list block": ("list", "block", "account", "nobody"),
            "intel add 1,000": ("intel", "add", feed),
            "model list": ("model", "list"),
            "bloom": ("bloom", Path(scratch, "perspective.json")),
        }
        return figures | {name: _milliseconds(lambda own=own: run(*own), 1) for name, own in commands.items()}
