"""Whether models stay good in production. All but `federation` runs on the simulated bank.

python benchmarks/lifecycle.py [--only detection,swap,retraining,evasion,federation] [--data ../shared/data] [--tuning]
"""

import argparse
import asyncio
import itertools
import math
import tempfile
import time
import uuid
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import grpc
import numpy as np
import retraining
import uvloop
from harness import RINGFENCE, report, ringfence, serving

from ringfence.core.clock import DAY, HOUR, SECOND
from ringfence.core.events import Payment
from ringfence.core.home import Home
from ringfence.core.intake import Intake
from ringfence.core.monitoring import Finding
from ringfence.core.progress import say
from ringfence.engine.engine import Engine
from ringfence.engine.model import Model
from ringfence.engine.monitor import Monitor
from ringfence.proto import ringfence_pb2 as pb
from ringfence.proto.ringfence_pb2_grpc import RingfenceStub
from ringfence.server.keys import Keys
from ringfence.server.wire import event_message
from ringfence.sources import simulator
from ringfence.sources.folder import EventReader, Rejections
from ringfence.sources.simulator.bank import Bank
from ringfence.sources.simulator.novelties import PATTERNS, USUAL_STRENGTH, start_wave
from ringfence.training.fit import fit_model
from ringfence.training.history import History
from ringfence.training.recipe import Recipe

PARTS = ("detection", "swap", "retraining", "evasion", "federation")
CUSTOMERS, HISTORY_DAYS, QUIET_DAYS, WAVE_DAYS, EFFORT = 1200, 40, 30, 4, 0.15
SEEDS = (4, 5, 6)  # the monitor was developed on 1 to 3 and 100 to 111
TUNING_PATTERNS = ("card_testing", "skimming", "parcel_texts")
FLAGS = ("cluster", "input_drift", "score_drift")
SWAPS = (("promote", "v2"), ("rollback",), ("promote", "v2"), ("rollback",))
DEADLINE_S, CALM_S = 1.0, 3


class Replay:
    """A monitor, and the engine that it reads. It looks once an hour of event time."""

    def __init__(self, model: Model, history: History, until: int) -> None:
        self._engine, self._time = Engine(model), until
        self._engine.apply(history.rows[history.rows["time"] < until])
        self._history, self._monitor = history, Monitor(self._engine, history.payments)

    def flags(self, days: int) -> Iterator[tuple[int, Finding]]:
        rows = self._history.rows
        for end in range(self._time + HOUR, self._time + days * DAY + 1, HOUR):
            self._engine.apply(rows[(rows["time"] >= end - HOUR) & (rows["time"] < end)])
            yield from ((end, finding) for finding in self._monitor.look() if finding.until >= end - HOUR)


def history_of(bank: Bank) -> History:
    with tempfile.TemporaryDirectory() as folder:
        simulator.write_folder(bank, Path(folder))
        return History(Path(folder))


def bank_of(seed: int) -> Bank:
    return simulator.simulate(seed, CUSTOMERS, HISTORY_DAYS + QUIET_DAYS + WAVE_DAYS)


def days_until_flagged(bank: Bank, model: Model, pattern: str, start: int, strength: float) -> dict[str, Any]:
    start_wave(bank, pattern, start / SECOND, strength)
    flags = Replay(model, history_of(bank), start).flags(WAVE_DAYS)
    end, finding = next((flag for flag in flags if flag[1].kind in FLAGS), (None, None))
    own = [row for row in bank.payments if row.get("scheme") == pattern]
    found = {"pattern": pattern, "days": None if end is None else round((end - start) / DAY, 2)}
    if end and finding:
        found |= {"payments_by_then": sum(row["time"] * SECOND < end for row in own), "text": finding.text}
        if finding.examples:
            found["examples_in_pattern"] = len({row["id"] for row in own} & {*finding.examples}) / len(finding.examples)
    return found


def detection(seeds: list[int], tuning: bool, strength: float) -> dict[str, Any]:
    runs, quiet = [], Counter[str]()
    for seed in seeds:
        bank = bank_of(seed)
        history, cut = history_of(bank), bank.start * SECOND + HISTORY_DAYS * DAY
        model = fit_model(history.rows[history.rows["time"] < cut], cut, Recipe(effort=EFFORT), say)
        flagged = {(flag.kind, flag.subject): flag.text for _, flag in Replay(model, history, cut).flags(QUIET_DAYS)}
        say(f"Seed {seed}, quiet days: {flagged}")
        quiet.update(kind for kind, _ in flagged)
        for pattern in (pattern for pattern in PATTERNS if (pattern in TUNING_PATTERNS) == tuning):
            runs.append(
                {"seed": seed} | days_until_flagged(bank_of(seed), model, pattern, cut + QUIET_DAYS * DAY, strength)
            )
            say(str(runs[-1]))
    days, false_flags = [math.inf if run["days"] is None else run["days"] for run in runs], sum(quiet[k] for k in FLAGS)
    median, worst = (float(value) if value < math.inf else None for value in (np.median(days), max(days)))
    return {
        "days_to_detect": None if false_flags else median,
        "days_to_detect_median": median,
        "days_to_detect_worst": worst,
        "detected_within_a_day": round(float(np.mean(np.array(days) <= 1)), 2),
        "quiet_flags": false_flags,
        "quiet_findings": dict(quiet),
        "detection_runs": runs,
    }


async def swap_under_load(home: Home, payments: list[pb.Payment], per_second: int) -> dict[str, Any]:
    """Load arrives at a fixed rate, whatever the answers do. No request is tried twice."""
    metadata, calls = (("authorization", f"Bearer {Keys(home).own()}"),), []

    async def score(payment: pb.Payment) -> pb.Decision | str:
        (request := pb.ScoreRequest(payment=payment)).payment.id = str(uuid.uuid4())
        try:
            return await stub.Score(request, metadata=metadata, timeout=DEADLINE_S)
        except grpc.RpcError as error:
            return error.code().name

    async def load() -> None:
        start = time.monotonic()
        for number, payment in enumerate(itertools.cycle(payments)):
            await asyncio.sleep(max(start + number / per_second - time.monotonic(), 0))
            calls.append(asyncio.create_task(score(payment)))

    async with grpc.aio.insecure_channel(home.service_address.read_text()) as channel:
        await channel.channel_ready()
        stub, loading = RingfenceStub(channel), asyncio.create_task(load())
        for arguments in SWAPS:
            await asyncio.sleep(CALM_S)
            command = await asyncio.create_subprocess_exec(
                RINGFENCE, "model", *arguments, "--home", home.path, stdout=2
            )
            assert await command.wait() == 0
        await asyncio.sleep(CALM_S)
        loading.cancel()
        results = await asyncio.gather(*calls)
    answers = [result for result in results if not isinstance(result, str)]
    return {
        "swap_failures": len(results) - len(answers),
        "swap_failure_codes": dict(Counter(result for result in results if isinstance(result, str))),
        "swap_degraded": sum(answer.degraded for answer in answers),
        "swap_requests": len(results),
        "swap_requests_per_s": per_second,
        "swap_versions": [version for version, _ in itertools.groupby(answer.model_version for answer in answers)],
    }


def swap(folder: Path, per_second: int) -> dict[str, Any]:
    home = Home(folder / "home")
    if not home.path.exists():
        bank, cut = simulator.simulate(7, CUSTOMERS, 70), simulator.USUAL_END - 30 * 86_400
        simulator.write_folder(bank, folder / "history", until=cut)
        simulator.write_folder(bank, folder / "live", since=cut)
        ringfence("import", folder / "history", "--home", home.path)
        for seed in range(2):
            ringfence("train", "--seed", seed, "--effort", EFFORT, "--home", home.path)
    events = EventReader(Intake.for_home(home), Rejections(say)).in_time_order([folder / "live/transactions.parquet"])
    payments = [event_message(event).payment for _, event in events if isinstance(event, Payment)]
    with serving(home.path):
        return uvloop.run(swap_under_load(home, payments, per_second))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default=",".join(PARTS), metavar="PART,…")
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--tuning", action="store_true", help="detect the patterns that the limits were chosen on")
    parser.add_argument("--seeds", type=int, nargs="+", default=SEEDS)
    parser.add_argument("--strength", type=float, default=USUAL_STRENGTH, help="the share of customers met each day")
    parser.add_argument("--rate", type=int, default=300, help="payments a second during the swaps")
    parser.add_argument("--keep", type=Path, help="prepare the homes here, or use those that are here")
    options, figures = parser.parse_args(), dict[str, Any]()
    if not (parts := set(options.only.split(","))) <= set(PARTS):
        parser.error(f"--only takes {', '.join(PARTS)}")
    if "detection" in parts:
        figures |= detection(options.seeds, options.tuning, options.strength)
    with tempfile.TemporaryDirectory() as scratch:
        root = (options.keep or Path(scratch)).absolute()
        if "swap" in parts:
            figures |= swap(root / "swap", options.rate)
        if "retraining" in parts:
            figures |= retraining.measure(root / "retraining")
    if "evasion" in parts:
        import evasion

        figures |= evasion.measure()
    if "federation" in parts:
        import federation

        figures |= federation.measure(options.data)
    report(figures | {"simulated": sorted(parts - {"federation"})})


if __name__ == "__main__":
    main()
