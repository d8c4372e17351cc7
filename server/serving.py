"""Starts a home's service, and stops it cleanly."""

import asyncio
import gc
import signal
import time
from collections.abc import Callable
from typing import IO, NamedTuple

import uvloop

from ..core import logs
from ..core.decision import BASELINE_VERSION
from ..core.errors import RingfenceError, Unavailable
from ..core.home import LOOPBACK_NAMES, Home, write_private
from ..core.priority import ATTENDED
from ..core.progress import say
from ..engine.background import Background
from ..engine.graph_writer import GraphWriter
from ..engine.journal import Journal
from ..graph.neo4j_server import Neo4jAddress, Neo4jLease
from ..graph.store import Stamp, Store
from ..sources.kafka import Kafka
from .kafka_bridge import KafkaBridge
from .keys import Keys
from .listening import start_server
from .outlet import try_writer_lock
from .service import Service
from .tls import Listen

USUAL_PORT, USUAL_HTTP_PORT = 50051, 8080
_GRACE_SECONDS = 5
_KAFKA_PAUSE_S = 2.0


class Ports(NamedTuple):
    """None stands for the one in the settings, or else the one that the home used last."""

    grpc: int | None
    http: int | None


def _port(home: Home, listen: Listen, name: str, usual: int, *given: int | None) -> int:
    """Other machines could not follow the service to a port that happened to be free."""
    if (port := next((port for port in given if port is not None), None)) is not None:
        return port
    return home.port(name, usual) if listen.address in LOOPBACK_NAMES else usual


def claim_home(home: Home) -> IO[str]:
    for _ in range(20):  # a command that only checks the lock holds it for an instant
        if lock := try_writer_lock(home):
            return lock
        time.sleep(0.05)
    raise RingfenceError(f"{home.path} is in use by another ringfence serve, import or train")


def serve(
    home: Home,
    neo4j: Neo4jAddress,
    ports: Ports,
    when_ready: Callable[[], bool] = lambda: True,
    *,
    starting: Neo4jLease | None = None,
) -> None:
    """Ray must be running, and the home claimed. `when_ready` runs in a thread, and says whether to stay up.

    The engine starts beside a Neo4j that is still `starting`.
    """
    listen = Listen.of(home)
    logs.gather_from_actors(home)
    with Journal(home) as journal, Store(neo4j) as store:

        def check_graph() -> Stamp:
            if starting and starting.address() != neo4j:
                raise RingfenceError(f"Another program took {neo4j.uri} as Neo4j was starting. Start again")
            try:
                with Journal(home) as own:
                    return GraphWriter(own, store).stamp()
            except Unavailable as error:
                say(f"{error}. Scoring starts without it, and the graph will catch up")
                return Stamp(0, 0)

        async def start_graph(service: Service) -> None:
            await service.take_graph(await asyncio.to_thread(check_graph))

        async def main() -> None:
            http_port = _port(home, listen, "http", USUAL_HTTP_PORT, ports.http, listen.http_port)
            service = Service(home, journal, neo4j, store, Stamp(0, 0), http_port)
            say("Starting the engine. With no snapshot or no compiled kernels, that can take minutes")
            # No event is taken before the check: it could hide that the graph is ahead of the journal.
            await asyncio.gather(start_graph(service), service.start())
            await _run(service, listen, _port(home, listen, "grpc", USUAL_PORT, ports.grpc, listen.port), when_ready)

        uvloop.run(main())


async def _bridge(service: Service, kafka: Kafka) -> None:
    async def take(problem: str | None) -> float:
        service.warnings["kafka"] = problem
        return _KAFKA_PAUSE_S

    await Background(KafkaBridge, ATTENDED, service.home, kafka).run(take)


async def _run(service: Service, listen: Listen, port: int, when_ready: Callable[[], bool]) -> None:
    home, keys = service.home, Keys(service.home)
    keys.own()
    server, service.grpc_address, own_address = await start_server(service, keys, listen, port)
    stop, running = asyncio.Event(), asyncio.create_task(service.run())
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    gc.freeze()
    write_private(home.service_address, own_address.encode())
    status = service.status()
    say(f"Ready. gRPC at {status.grpc_address}, Neo4j at {status.neo4j_uri}, model {status.model_version}")
    say(f"Console at {status.console_url}. For a key to log in with: ringfence keys create NAME --role investigator")
    if status.model_version == BASELINE_VERSION:
        say("No model is trained yet, so scores come from fixed baselines. Import history, then run: ringfence train")

    async def until_stopped() -> None:
        if await asyncio.to_thread(when_ready):
            await stop.wait()

    tasks = [running, asyncio.create_task(until_stopped()), asyncio.create_task(stop.wait())]
    if kafka := Kafka.of(home):
        tasks.append(asyncio.create_task(_bridge(service, kafka)))
    done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    say("Stopping")
    home.service_address.unlink(missing_ok=True)
    await server.stop(_GRACE_SECONDS)
    await service.drain()
    for task in tasks:
        task.cancel()
    for task in done:
        task.result()
