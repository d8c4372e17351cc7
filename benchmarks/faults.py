"""Breaks a loaded service, round after round, and audits every answer. With --soak, it watches its size instead.

It runs in namespaces of its own, with only loopback and a small file system, and needs `unshare` and `ip`.

python benchmarks/faults.py [--rounds 100 | --only FAULT,… | --soak MINUTES] [--keep DIR] [--untrained]
"""

import argparse
import ctypes
import itertools
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import banks
import psutil
from harness import report
from load import payments_in
from poison.sitecustomize import FATAL
from trial import Trial, size_of, until

from ringfence.core.home import Home
from ringfence.core.progress import say
from ringfence.engine.journal import Journal
from ringfence.engine.ring_job import FEWEST_FOR_SNAPSHOT
from ringfence.proto import ringfence_pb2 as pb

ISOLATED = ["unshare", "--map-root-user", "--net", "--mount", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
DISK, PER_SECOND = "1500m", 60
SOAK_SETTINGS = '[retention]\nlive = "4m"\njournal = "5m"\ngraph = "6m"\n[engine]\nsnapshot_every = "1m"\n'
_ADOPT_ORPHANS = 36  # PR_SET_CHILD_SUBREAPER


def kill(processes: list[psutil.Process]) -> None:
    assert processes
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()


@contextmanager
def frozen(processes: list[psutil.Process]) -> Iterator[None]:
    assert processes
    for process in processes:
        process.suspend()
    try:
        yield
    finally:
        for process in processes:
            process.resume()


@contextmanager
def neo4j_stopped(trial: Trial) -> Iterator[Path]:
    """Gives its data folder. Its keeper starts it again afterwards."""
    with frozen(trial.processes("neo4j_keeper")):
        kill(trial.processes("Neo4jCommunity"))
        until(lambda: not trial.processes("Neo4jCommunity"))
        yield trial.home.path / "neo4j/data"


def reap_orphans(trial: Trial) -> None:
    """As init would. Ray's workers take a dead node that nobody has waited for as alive, and stay."""
    for child in psutil.Process().children():
        if child.pid != trial.server.pid:
            os.waitpid(child.pid, os.WNOHANG)


def kill_server(trial: Trial) -> None:
    trial.server.kill()
    trial.server.wait()
    trial.start()


def kill_engine(trial: Trial) -> None:
    kill(trial.processes("ray::Replica"))


def kill_neo4j(trial: Trial) -> None:
    kill(trial.processes("Neo4jCommunity"))


def freeze_engine(trial: Trial) -> None:
    with frozen(trial.processes("ray::Replica")):
        time.sleep(2)


def freeze_neo4j(trial: Trial) -> None:
    with frozen(trial.processes("Neo4jCommunity")):
        time.sleep(3)


def neo4j_away(trial: Trial) -> None:
    with neo4j_stopped(trial):
        time.sleep(60)


def restore_neo4j(trial: Trial) -> None:
    """To the copy that was made the last time, or before the trial."""
    older, newer = (trial.home.path.parents[1] / name for name in ("older", "newer"))
    with neo4j_stopped(trial) as data:
        shutil.move(data, newer)
        shutil.move(older, data)
        newer.rename(older)


def fill_disk(trial: Trial) -> None:
    """Until the clients have been refused many times. The audit then finds any answer that was not stored."""
    refused, ballast = trial.counts["retries"], trial.home.path.with_name("ballast")
    with Journal(trial.home) as journal:
        journal._db.execute("PRAGMA wal_checkpoint(TRUNCATE)")  # or the log's own room would last for minutes

    def full() -> bool:
        with suppress(OSError), ballast.open("ab", buffering=0) as file:
            while file.write(bytes(2**20)):
                pass
        return trial.counts["retries"] > refused + 20

    until(full)
    ballast.unlink()


def tear_snapshot(trial: Trial) -> None:
    def torn() -> bool:
        for path in (paths := list(trial.home.snapshots.glob("*.*"))):
            os.truncate(path, random.randrange(path.stat().st_size + 1))
        return bool(paths)

    if not torn():  # one is written after enough events, in spare time
        until(lambda: trial.client.ingest(pb.Event(payment=trial.next_payment()) for _ in range(FEWEST_FOR_SNAPSHOT)))
        until(torn)
    kill_engine(trial)


def _poison(trial: Trial, method: str) -> None:
    (payment := trial.next_payment()).amount = str(FATAL[method])
    with Journal(trial.home) as journal:
        before = len(journal.crashes())
        assert trial.ask(payment).degraded
        until(lambda: len(journal.crashes()) > before)
        (seq,) = sorted(journal.crashes())[before:]
        assert journal.at([seq])[seq].event.id == payment.id, "An innocent event was set aside"


def poison_state(trial: Trial) -> None:
    _poison(trial, "apply")


def poison_scoring(trial: Trial) -> None:
    _poison(trial, "judge")


def same_id_at_once(trial: Trial) -> None:
    with ThreadPoolExecutor(32) as clients:
        for payment in (trial.next_payment() for _ in range(10)):
            list(clients.map(trial.ask, [payment] * 32))


# How often in a hundred rounds.
FAULTS = {
    kill_server: 10,
    kill_engine: 17,
    kill_neo4j: 8,
    freeze_engine: 12,
    freeze_neo4j: 12,
    neo4j_away: 2,
    restore_neo4j: 4,
    fill_disk: 8,
    tear_snapshot: 8,
    poison_state: 4,
    poison_scoring: 3,
    same_id_at_once: 12,
}


def break_it(trial: Trial, faults: list[Any]) -> dict[str, Any]:
    for number, fault in enumerate(faults, 1):
        start = time.monotonic()
        time.sleep(random.uniform(0.1, 0.6))
        fault(trial)
        trial.audit(everything=fault is restore_neo4j)
        reap_orphans(trial)
        say(f"Round {number}, {fault.__name__}, {time.monotonic() - start:.0f} s: {trial.figures()}")
    trial.finish_load()
    trial.audit(everything=True)
    return {"rounds": len(faults), **trial.figures(), "faults": Counter(fault.__name__ for fault in faults)}


def soak(trial: Trial, minutes: int) -> dict[str, Any]:
    """Each five minutes' median, as memory doubles for a moment whenever a new engine takes over."""
    samples = []
    for _ in range(minutes * 6):
        time.sleep(10)
        memory = Counter()
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                memory["neo4j_mb" if process.name() == "java" else "service_mb"] += process.memory_info().rss
        files = {"journal_mb": "journal.sqlite*", "neo4j_disk_mb": "neo4j/data/**/*"}
        samples.append({**memory, **{name: size_of(*trial.home.path.glob(own)) for name, own in files.items()}})
    stretches = [samples[start : start + 30] for start in range(0, len(samples), 30)]
    medians = {
        name: [round(sorted(sample.get(name, 0) for sample in part)[len(part) // 2] / 1e6) for part in stretches]
        for name in samples[0]
    }
    counts = {name: count for name, count in trial.figures().items() if name not in trial.faulty}
    return {"minutes": minutes, **counts, **medians}


def stamped(payments: Iterator[pb.Payment]) -> Iterator[pb.Payment]:
    for payment in payments:
        payment.ClearField("time")
        yield payment


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=100)
    parser.add_argument("--only", type=lambda text: text.split(","))
    parser.add_argument("--soak", type=int, metavar="MINUTES")
    parser.add_argument("--keep", type=Path, help="prepare the bank here, or use the one that is here")
    parser.add_argument("--untrained", type=Path, metavar="FILE", help="start from nothing, and send these payments")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--isolated", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if not options.isolated:
        os.execvp(ISOLATED[0], [*ISOLATED, sys.executable, *sys.argv, "--isolated"])
    ctypes.CDLL(None).prctl(_ADOPT_ORPHANS, 1)
    random.seed(options.seed)
    faults = random.sample(list(FAULTS), sum(FAULTS.values()), counts=FAULTS.values())
    faults = list(itertools.islice(itertools.cycle(faults), options.rounds))
    if options.only:
        faults = [{fault.__name__: fault for fault in FAULTS}[name] for name in options.only]
    with tempfile.TemporaryDirectory() as folder:
        scratch, root = Path(folder), (options.keep or Path(folder)).absolute()
        (disk := scratch / "disk").mkdir()
        subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={DISK}", "small", disk], check=True)
        home = Home(disk / "home")
        if not options.untrained:
            shutil.copytree(banks.small_home(root).path, home.path, ignore=shutil.ignore_patterns("run"))
            shutil.copytree(home.path / "neo4j/data", scratch / "older")
        home.folder("run")
        home.settings.write_text(SOAK_SETTINGS if options.soak else '[engine]\nsnapshot_every = "5s"\n')
        payments = payments_in(options.untrained or root / "small/live/transactions.parquet")
        path = os.pathsep.join(
            filter(None, [str(Path(__file__).with_name("poison").absolute()), os.getenv("PYTHONPATH")])
        )
        try:
            with Trial(home, stamped(payments) if options.soak else payments, PER_SECOND, PYTHONPATH=path) as trial:
                figures = soak(trial, options.soak) if options.soak else break_it(trial, faults)
        finally:
            for straggler in psutil.Process().children(recursive=True):
                kill([straggler])
            subprocess.run(["umount", "--lazy", disk], check=True)
    report({"simulated": True} | figures)


if __name__ == "__main__":
    main()
