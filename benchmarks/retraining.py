"""A model's succession in a running service, and what each stage costs live payments. All of it is simulated.

The first model learned without labels. They arrive, a new fraud sets off a retraining, and its result goes on trial.

python benchmarks/retraining.py [--rate 100] [--keep DIR]
"""

import argparse
import asyncio
import tempfile
from pathlib import Path
from typing import Any

import banks
import numpy as np
import uvloop
from harness import report, ringfence, serving
from load import Run, at_rate, calls_to_home

from ringfence.core.home import Home
from ringfence.core.intake import Intake
from ringfence.core.progress import say
from ringfence.proto import ringfence_pb2 as pb
from ringfence.server.wire import event_message
from ringfence.sources import simulator
from ringfence.sources.folder import EventReader, Rejections
from ringfence.sources.simulator.novelties import start_wave

CUSTOMERS, HISTORY_DAYS, CALM_DAYS, LIVE_DAYS, EFFORT, RATE = 1200, 40, 8, 110, 0.15, 100
SETTINGS = f'[retraining]\non_drift = true\nleast_gap = "0s"\neffort = {EFFORT}\n'
_POLL_S, _AFTERWARDS_S = 0.5, 20


def prepared(folder: Path) -> Home:
    if not (home := Home(folder / "home")).path.exists():
        bank = simulator.simulate(7, CUSTOMERS, HISTORY_DAYS + LIVE_DAYS)
        cut = simulator.USUAL_END - LIVE_DAYS * 86_400
        start_wave(bank, "gift_cards", cut + CALM_DAYS * 86_400)
        simulator.write_folder(bank, history := folder / "history", until=cut)
        simulator.write_folder(bank, folder / "live", since=cut)
        for part in ("history", "live"):
            (folder / part / "staff.parquet").unlink()
        labels = (history / "labels.parquet").rename(folder / "labels.parquet")
        ringfence("import", history, "--home", home.path)
        ringfence("train", "--effort", EFFORT, "--home", home.path)
        ringfence("import", labels, "--home", home.path)
    return home


def stage_of(status: pb.Status) -> str:
    if status.model_version != "v1":
        return "afterwards"
    return "retraining" if status.retraining else "trial" if status.challenger else "before"


async def under_load(home: Home, events: list[pb.Event], per_second: int) -> dict[str, Any]:
    """Events arrive at a fixed rate, whatever the answers do: payments to be scored, and the rest to be taken in."""
    stages, stage = list[str](), "before"
    async with calls_to_home(home) as method:
        score, ingest, get_status = map(method, ("Score", "Ingest", "GetStatus"))

        def send(event: Any) -> Any:
            stages.append(stage if event.HasField("payment") else "")
            if stages[-1]:
                return score(pb.ScoreRequest(payment=event.payment).SerializeToString())
            return ingest(pb.IngestRequest(events=[event]).SerializeToString())

        async def watch() -> None:
            nonlocal stage
            while stage != "afterwards":
                await asyncio.sleep(_POLL_S)
                status = pb.Status.FromString(await get_status(b""))
                if stage_of(status) != stage and stage_of(status) != "before":
                    say(f"{(stage := stage_of(status))}, after {len(stages):,} events: {list(status.findings)}")
            await asyncio.sleep(_AFTERWARDS_S)

        watching = asyncio.create_task(watch())
        run = await at_rate(send, events, per_second, watching.done)
        watching.cancel()

    def summary(numbers: Any) -> dict[str, Any]:
        own = Run(run.milliseconds[numbers], [run.replies[number] for number in numbers])
        degraded = sum(pb.Decision.FromString(reply).degraded for reply in filter(None, own.replies))
        counts = {"payments": len(numbers), "failed": own.replies.count(None), "degraded": degraded}
        return counts | {"p50_p99_ms": own.percentiles()}

    return {name: summary(np.flatnonzero(np.array(stages) == name)) for name in dict.fromkeys(filter(None, stages))}


def measure(folder: Path, per_second: int = RATE) -> dict[str, Any]:
    home = banks.copy_of(prepared(folder), "served")
    home.settings.write_text(SETTINGS)
    read = EventReader(Intake.for_home(home), Rejections(say)).in_time_order([folder / "live"])
    events = [event_message(event) for _, event in read]
    with serving(home.path):
        stages = uvloop.run(under_load(home, events, per_second))
    return {"retraining_stages": stages, "trial": ringfence("model", "show", "v2", "--home", home.path)["trial"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rate", type=int, default=RATE, help="events a second")
    parser.add_argument("--keep", type=Path, help="prepare the home here, or use the one that is here")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        report({"simulated": True} | measure((options.keep or Path(scratch)).absolute(), options.rate))


if __name__ == "__main__":
    main()
