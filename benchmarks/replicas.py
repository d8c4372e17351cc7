"""The same payments through one node and through two, of which the second is killed under load.

python benchmarks/replicas.py --keep DIR
"""

import argparse
import asyncio
import sys
from pathlib import Path
from typing import Any

import banks
import psutil
import uvloop
from harness import report, serving
from load import calls_to_home, payments_in, scored_at_rate, singly
from trial import COUNT, log_odds, until

from ringfence.core.decision import Decision
from ringfence.core.home import Home
from ringfence.graph.neo4j_server import running_neo4j
from ringfence.graph.store import Store
from ringfence.proto import ringfence_pb2 as pb
from ringfence.server.client import Client

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from clusters import two_nodes

COMPARED, BATCH, PER_SECOND, SECONDS = 4_000, 100, 200, 20


def scores(client: Client, payments: list[pb.Payment]) -> list[Decision]:
    return [d for at in range(0, len(payments), BATCH) for d in client.score_batch(payments[at : at + BATCH])]


def replica_seconds() -> list[float]:
    replicas = (own for own in psutil.Process().children(recursive=True) if own.name().startswith("ray::Replica"))
    return [own.cpu_times().user for own in sorted(replicas, key=psutil.Process.create_time)]


async def through_a_death(home: Home, requests: list[bytes], kill: Any) -> Any:
    async with calls_to_home(home) as method:
        asyncio.get_running_loop().call_later(SECONDS / 3, kill)
        return await scored_at_rate(method("Score"), requests, PER_SECOND)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, required=True)
    prepared = banks.small_home(root := parser.parse_args().keep.absolute())
    payments = payments_in(root / "small/live/transactions.parquet")
    compared = [next(payments) for _ in range(COMPARED)]
    with serving((home := banks.copy_of(prepared, "one")).path), Client.for_home(home.path) as client:
        alone = scores(client, compared)
    home = banks.copy_of(prepared, "two")
    with two_nodes() as cluster, serving(home.path, **cluster.environment), Client.for_home(home.path) as client:
        until(lambda: client.status().replicas == 2)
        before, shared = replica_seconds(), scores(client, compared)
        worked = [round(now - then, 2) for then, now in zip(before, replica_seconds(), strict=True)]
        requests = singly(payments, PER_SECOND * SECONDS)
        run = uvloop.run(through_a_death(home, requests, cluster.kill_second_node))
        until(lambda: client.status().graph_lag_events == 0)
        ids = [pb.ScoreRequest.FromString(request).payment.id for request in requests]
        with Store(running_neo4j(home)) as store:
            copies = [row["copies"] for row in store.read(COUNT, ids=ids)]
        left = client.status().replicas
    gaps = [abs(log_odds(one) - log_odds(two)) for one, two in zip(alone, shared, strict=True)]
    report(
        {
            "cluster_compared": len(gaps),
            "cluster_largest_gap": max(gaps),
            "cluster_other_actions": sum(one.action != two.action for one, two in zip(alone, shared, strict=True)),
            "cluster_replica_cpu_s": worked,
            "node_death_requests": len(requests),
            "node_death_failed": int((run.milliseconds == float("inf")).sum()),
            "node_death_slowest_ms": round(run.milliseconds.max(), 1),
            "node_death_lost": sum(count != 1 for count in copies),
            "node_death_replicas_left": left,
        }
    )


if __name__ == "__main__":
    main()
