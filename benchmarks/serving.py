"""Times the whole service on a simulated bank, beside a bare gRPC echo.

Load arrives at a fixed rate, and latency counts from the intended send time, at the client.

python benchmarks/serving.py [--customers 3000] [--keep DIR]
"""

import argparse
import asyncio
import itertools
import multiprocessing
import tempfile
import time
import uuid
from collections.abc import Awaitable, Callable, Iterator
from pathlib import Path
from typing import Any

import grpc
import numpy as np
import uvloop
from harness import report, ringfence, serving

from ringfence.core.events import Payment
from ringfence.core.home import Home
from ringfence.core.intake import Intake
from ringfence.graph.neo4j_server import Neo4jAddress
from ringfence.graph.store import Store
from ringfence.proto import ringfence_pb2 as pb
from ringfence.proto.ringfence_pb2_grpc import RingfenceStub
from ringfence.server.client import Client
from ringfence.server.keys import Keys
from ringfence.server.wire import event_message
from ringfence.sources import simulator
from ringfence.sources.folder import EventReader, Rejections

DAYS, LIVE_DAYS, SECONDS, BATCH = 70, 30, 10, 250


def echo_server(ports: Any) -> None:
    async def echo(request: bytes, _: Any) -> bytes:
        return request

    async def main() -> None:
        server = grpc.aio.server()
        handlers = {"Echo": grpc.unary_unary_rpc_method_handler(echo)}
        server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler("floor", handlers)])
        port = server.add_insecure_port("127.0.0.1:0")
        await server.start()
        ports.put(port)
        await server.wait_for_termination()

    uvloop.run(main())


async def at_rate(call: Callable[[Any], Awaitable[Any]], requests: Iterator[Any], per_second: int) -> list[float]:
    """The p50 and p99, in milliseconds."""

    async def timed(request: Any, intended: float) -> float:
        assert not getattr(await call(request), "degraded", False)
        return time.perf_counter() - intended

    planned = list(itertools.islice(requests, SECONDS * per_second))
    start, calls = time.perf_counter(), []
    for number, request in enumerate(planned):
        intended = start + number / per_second
        await asyncio.sleep(max(intended - time.perf_counter(), 0))
        calls.append(asyncio.create_task(timed(request, intended)))
    return (1000 * np.percentile(await asyncio.gather(*calls), [50, 99])).round(2).tolist()


async def load(home: Home, payments: Iterator[pb.Payment], echo_port: int) -> dict[str, Any]:
    metadata, figures = (("authorization", f"Bearer {Keys(home).own()}"),), {}
    async with (
        grpc.aio.insecure_channel(home.service_address.read_text()) as channel,
        grpc.aio.insecure_channel(f"127.0.0.1:{echo_port}") as floor,
    ):
        stub, requests = RingfenceStub(channel), (pb.ScoreRequest(payment=payment) for payment in payments)
        await asyncio.gather(channel.channel_ready(), floor.channel_ready())
        for name, call, source, rate in (
            ("echo", floor.unary_unary("/floor/Echo"), itertools.repeat(b"x" * 200), 100),
            ("warm_up", lambda request: stub.Score(request, metadata=metadata), requests, 200),
            ("light", lambda request: stub.Score(request, metadata=metadata), requests, 100),
            ("busy", lambda request: stub.Score(request, metadata=metadata), requests, 500),
            ("loaded", lambda request: stub.Score(request, metadata=metadata), requests, 1000),
        ):
            figures[f"{name}_p50_ms"], figures[f"{name}_p99_ms"] = await at_rate(call, source, rate)
        batches = [pb.ScoreBatchRequest(payments=itertools.islice(payments, BATCH)) for _ in range(80)]
        start = time.perf_counter()
        for pair in zip(batches[::2], batches[1::2], strict=True):
            await asyncio.gather(*(stub.ScoreBatch(batch, metadata=metadata) for batch in pair))
        figures["batched_per_s"] = round(sum(len(batch.payments) for batch in batches) / (time.perf_counter() - start))
    return {name: value for name, value in figures.items() if not name.startswith("warm_up")}


def seconds_until(condition: Callable[[], Any]) -> float:
    start = time.perf_counter()
    while not condition():
        time.sleep(0.01)
    return time.perf_counter() - start


def delays(client: Client, store: Store, payments: Iterator[pb.Payment]) -> dict[str, float]:
    """The worst of ten: until a decision is in Neo4j, and until a verdict written there changes a score."""
    to_graph, to_score = [], []
    for payment in itertools.islice((payment for payment in payments if payment.payer), 10):
        payment.payer, payment.amount = (account := str(uuid.uuid4())), "5"
        client.score(payment)
        stored = "MATCH (:Account {accountNumber: $account})-[:PERFORMS]->(t) WHERE t.score IS NOT NULL RETURN t.seq"
        to_graph.append(seconds_until(lambda account=account, stored=stored: store.read(stored, account=account)))
        payment.id = "trial"
        store.write("CREATE (:Verdict {subject: 'account', id: $id, fraud: true, author: 'benchmark'})", id=account)
        to_score.append(seconds_until(lambda payment=payment: client.score(payment, dry_run=True).action == "review"))
    return {"to_neo4j_s": round(max(to_graph), 2), "verdict_s": round(max(to_score), 2)}


def prepare(folder: Path, customers: int) -> dict[str, float]:
    bank, cut = simulator.simulate(7, customers, DAYS), simulator.USUAL_END - LIVE_DAYS * 86_400
    simulator.write_folder(bank, folder / "history", until=cut)
    simulator.write_folder(bank, folder / "live", since=cut)
    start = time.perf_counter()
    events = sum(ringfence("import", folder / "history", "--home", folder / "home")["added"].values())
    imported = time.perf_counter()
    payments = ringfence("train", "--home", folder / "home")["payments"]
    rate, seconds = events / (imported - start), time.perf_counter() - imported
    return {"history_payments": payments, "import_events_per_s": round(rate), "train_s": round(seconds)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--customers", type=int, default=3000)
    parser.add_argument("--keep", type=Path, help="prepare the home here, or use the one that is here")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.keep or Path(scratch)).absolute()
        home = Home(folder / "home")
        figures: dict[str, Any] = {"simulated": True} | (
            {} if home.path.exists() else prepare(folder, options.customers)
        )
        reader = EventReader(Intake(home.cards(), source=str(uuid.uuid4())), Rejections(print))
        events = reader.in_time_order([folder / "live/transactions.parquet"])
        payments = iter([event_message(event).payment for _, event in events if isinstance(event, Payment)])
        context = multiprocessing.get_context("spawn")
        context.Process(target=echo_server, args=[ports := context.Queue()], daemon=True).start()
        port, start = ports.get(), time.perf_counter()
        with serving(home.path), Client.for_home(home.path) as client:
            figures["restart_s"] = round(time.perf_counter() - start, 1)
            seconds_until(lambda: client.status().ring_lag_events == 0)
            figures |= uvloop.run(load(home, payments, port))
            figures["graph_catch_up_s"] = round(seconds_until(lambda: client.status().graph_lag_events == 0), 1)
            with Store(Neo4jAddress(**ringfence("neo4j", "info", "--home", home.path))) as store:
                report(figures | delays(client, store, payments))


if __name__ == "__main__":
    main()
