"""The engine on one core, in processor time: its rates, its bytes, its latency as it grows, and Snap ML's features.

python benchmarks/engine_alone.py --keep DIR [--millions 10] [--snapml PYTHON]     (one that has snapml)
"""

import argparse
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import banks
import numpy as np
import psutil
from harness import report

from ringfence.core.clock import DAY, SECOND
from ringfence.core.home import Home
from ringfence.core.progress import say
from ringfence.core.rows import DETAIL, LINK, PAYMENT, ROW, SESSION
from ringfence.engine.answers import Answerer
from ringfence.engine.archive import Archive
from ringfence.engine.engine import Engine
from ringfence.engine.journal import Journal
from ringfence.engine.model import Model
from ringfence.engine.snapshots import state_of
from ringfence.graph.features import GraphFeatures

BATCH, TIMED, COMPARED = 256, 25_600, 30_000


def history_of(home: Home) -> tuple[Any, Model]:
    with Journal(home) as journal:
        archive = Archive(home, journal.epoch())
        return archive.rows(0, journal.head()), archive.model()


def per_second(work: Callable[[Any], Any], rows: Any, batch: int = BATCH) -> int:
    start = time.process_time()
    for at in range(0, len(rows), batch):
        work(rows[at : at + batch])
    return round(len(rows) / (time.process_time() - start))


def scoring(engine: Engine, *, worded: bool = False) -> Callable[[Any], Any]:
    answerer = Answerer(engine)

    def score(rows: Any) -> None:
        scores = engine.step(rows, np.ones(len(rows), bool))[PAYMENT]
        if worded:
            answerer.answers(scores, np.zeros(len(rows), bool))

    return score


def latencies(engine: Engine, rows: Any) -> list[float]:
    score, took = scoring(engine, worded=True), []
    for at in range(len(rows)):
        start = time.perf_counter()
        score(rows[at : at + 1])
        took.append(time.perf_counter() - start)
    return (1000 * np.percentile(took, [50, 99])).round(2).tolist()


def again(payments: Any, round: int) -> Any:
    """The same customers, one period later."""
    later = payments.copy()
    later["time"] += round * np.ptp(payments["time"])
    later["key"] += np.uint64(round)
    return later


def rates(rows: Any, model: Model, millions: int) -> dict[str, Any]:
    payments, engine = rows[rows["kind"] == PAYMENT], Engine(model)
    scoring(Engine(model), worded=True)(payments[:5000])  # loads the kernels
    events = int((rows["kind"] != DETAIL).sum()) * per_second(engine.apply, rows, len(rows)) / len(rows)
    parts = np.split(again(payments, 1), [TIMED, 2 * TIMED, 3 * TIMED, 3 * TIMED + 3000])
    figures = {
        "history_payments": len(payments),
        "busiest_payee_payments": int(
            np.unique(payments["payee"][payments["payee"] != 0], return_counts=True)[1].max()
        ),
        "load_events_per_s": round(events),
        "engine_apply_per_s": per_second(engine.apply, parts[0]),
        "engine_score_per_s": per_second(scoring(engine), parts[1]),
        "engine_answer_per_s": per_second(scoring(engine, worded=True), parts[2]),
        "one_payment_ms_at_1m": latencies(engine, parts[3]),
    }
    say(str(figures))
    engine.apply(parts[4])
    for round_ in range(2, millions):
        engine.apply(again(payments, round_))
    return figures | {
        "grown_to_payments": engine.index.payment_count,
        "one_payment_ms_when_grown": latencies(engine, again(payments, max(millions, 2))[:3000]),
        "memory_gb_when_grown": round(psutil.Process().memory_info().rss / 1e9, 1),
    }


def sizes(rows: Any, model: Model) -> dict[str, int]:
    """What the state gains by each, hash maps and spare room included."""
    engine, count, random = Engine(model), 200_000, np.random.default_rng(0)

    def gain(rows: Any, items: int = count) -> int:
        def size() -> int:
            return sum(getattr(value, "nbytes", 0) for value in state_of(engine).values())

        before = size()
        engine.apply(rows)
        return round((size() - before) / items)

    strangers = rows[rows["kind"] == PAYMENT][:count].copy()
    for name in ("payer", "card", "device", "ip"):
        strangers[name] = random.integers(1, 2**63, count)
    first, links = gain(strangers), np.zeros(count, ROW)
    payment = gain(np.concatenate([again(strangers, round) for round in (1, 2, 3)]), 3 * count)
    links["kind"], links["payee_kind"], links["payer"] = LINK, 4, strangers["payer"]
    links["payee"] = np.roll(strangers["device"], 1)
    owners = np.maximum.accumulate(np.where(rows["kind"] != DETAIL, np.arange(len(rows)), 0))
    sessions = rows[rows["kind"][owners] == SESSION]
    return {
        "bytes_per_payment": payment,
        "bytes_per_customer": first - payment,  # an account, with a card, a device and an address of its own
        "bytes_per_link": gain(links),
        "bytes_per_login": gain(sessions, int((sessions["kind"] == SESSION).sum())),
    }


def against_snap_ml(rows: Any, python: str) -> dict[str, float]:
    """The last edges of a week's. One call to Snap ML has one edge, as it lets a batch's edges see each other."""
    payments = rows[(rows["kind"] == PAYMENT) & (rows["payer"] != 0) & (rows["payee"] != 0)]
    payments = payments[payments["time"] < payments["time"][0] + 7 * DAY]
    ends = np.unique(np.concatenate([payments["payer"], payments["payee"]]), return_inverse=True)[1].reshape(2, -1)
    seconds = (payments["time"] - payments["time"][0]) // SECOND
    edges = np.column_stack([np.arange(len(payments)), *ends, seconds, payments["amount"]]).astype(float)
    ours = GraphFeatures()
    ours.take(payments[: -2 * COMPARED], keep=True)

    def measure(part: Any) -> None:
        ours.take(part, keep=True)
        ours.measure(np.arange(ours.index.payment_count - len(part), ours.index.payment_count, dtype=np.int32))

    singly, batched = (
        per_second(measure, payments[-2 * COMPARED : -COMPARED], 1),
        per_second(measure, payments[-COMPARED:]),
    )
    with tempfile.NamedTemporaryFile(suffix=".npy") as file:
        np.save(file.name, edges)
        rate = int(subprocess.check_output([python, Path(__file__).with_name("snap_ml.py"), file.name, str(COMPARED)]))
    figures = {"gfp_per_s": rate, "features_per_s": batched, "features_singly_per_s": singly}
    return figures | {"vs_gfp": round(batched / rate, 1)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, required=True)
    parser.add_argument("--millions", type=int, default=10)
    parser.add_argument("--snapml", metavar="PYTHON")
    options = parser.parse_args()
    rows, model = history_of(banks.large_home(options.keep))
    figures = rates(rows, model, options.millions)
    say(str(figures := figures | sizes(rows, model)))
    report({"simulated": True} | figures | (against_snap_ml(rows, options.snapml) if options.snapml else {}))


if __name__ == "__main__":
    main()
