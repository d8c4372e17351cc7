"""Load at a fixed arrival rate. Latency counts from the intended send time, at the client."""

import asyncio
import bisect
import itertools
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any, NamedTuple

import grpc
import numpy as np

from ringfence.core.home import Home
from ringfence.proto import ringfence_pb2 as pb
from ringfence.server.keys import Keys

DEADLINE_S = 5.0
_LAG_POLL_S = 0.25

Call = Callable[[bytes], Awaitable[bytes]]


class Run(NamedTuple):
    milliseconds: Any  # infinite for a call that failed
    replies: list[bytes | None]

    def percentiles(self) -> list[float]:
        return np.percentile(self.milliseconds, [50, 99], method="higher").round(2).tolist()


def payments_in(file: Path) -> Iterator[pb.Payment]:
    """A simulated bank's, without end: each further round has new ids and later times."""
    import pyarrow.parquet as pq

    fields, table = pb.Payment.DESCRIPTOR.fields_by_name, pq.read_table(file)
    table = table.select([name for name in table.column_names if name in fields]).sort_by("time")
    span = table["time"][-1].as_py() - table["time"][0].as_py()
    for round in itertools.count():
        for row in itertools.chain.from_iterable(batch.to_pylist() for batch in table.to_batches(10_000)):
            row.update(id=f"{row['id']}-{round}", time=row["time"] + round * span, amount=str(row["amount"]))
            yield pb.Payment(**row)


def singly(payments: Iterator[pb.Payment], count: int) -> list[bytes]:
    return [pb.ScoreRequest(payment=payment).SerializeToString() for payment in itertools.islice(payments, count)]


@asynccontextmanager
async def calls_to(address: str, key: str = "") -> AsyncIterator[Callable[[str], Call]]:
    """Requests are packed beforehand and replies unpacked afterwards, as the client shares the processors."""
    metadata = (("authorization", f"Bearer {key}"),)
    async with grpc.aio.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
        await channel.channel_ready()

        def method(name: str) -> Call:
            call = channel.unary_unary(f"/ringfence.v1.Ringfence/{name}")
            return lambda request: call(request, metadata=metadata, timeout=DEADLINE_S)

        yield method


def calls_to_home(home: Home) -> Any:
    return calls_to(home.service_address.read_text(), Keys(home).own())


async def at_rate(call: Call, requests: Sequence[bytes], per_second: float, stop: Callable[[], Any] = bool) -> Run:
    seconds, replies, running = np.full(len(requests), np.inf), [None] * len(requests), set()

    async def timed(number: int, intended: float) -> None:
        try:
            replies[number] = await call(requests[number])
        except grpc.RpcError:
            return
        seconds[number] = time.perf_counter() - intended

    start, sent = time.perf_counter(), 0
    while sent < len(requests) and not stop():
        if (wait := (intended := start + sent / per_second) - time.perf_counter()) > 0:
            await asyncio.sleep(wait)
        running.add(task := asyncio.create_task(timed(sent, intended)))
        task.add_done_callback(running.discard)
        sent += 1
    await asyncio.gather(*running)
    return Run(1000 * seconds[:sent], replies[:sent])


async def scored_at_rate(call: Call, requests: Sequence[bytes], per_second: float) -> Run:
    """A degraded answer is a failure."""
    run = await at_rate(call, requests, per_second)
    run.milliseconds[[reply is None or pb.Decision.FromString(reply).degraded for reply in run.replies]] = np.inf
    return run


class GraphLag:
    """The longest that an answered event has waited for Neo4j, to a quarter of a second."""

    def __init__(self, get_status: Call) -> None:
        self._get_status, self.worst_s = get_status, 0.0

    async def watch(self) -> None:
        heads, times = [], []
        while True:
            status = pb.Status.FromString(await self._get_status(b""))
            heads.append(status.journal_events)
            times.append(time.perf_counter())
            if status.graph_lag_events:
                unwritten = bisect.bisect_right(heads, status.journal_events - status.graph_lag_events)
                self.worst_s = max(self.worst_s, times[-1] - times[max(unwritten - 1, 0)])
            await asyncio.sleep(_LAG_POLL_S)
