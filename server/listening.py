"""Where and how the gRPC service listens."""

from typing import NamedTuple
from urllib.parse import quote

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection, reflection_pb2_grpc

from ..core.errors import RingfenceError
from ..core.home import Home
from ..engine.sequencer import MOST_WAITING
from ..proto import ringfence_pb2 as pb
from ..proto import ringfence_pb2_grpc as services
from . import wire
from .gate import Gate
from .keys import Keys
from .limits import RateLimiter
from .rpc import Rpc
from .service import Service
from .tls import Listen, Tls

_SERVICE_NAMES = [service.full_name for service in pb.DESCRIPTOR.services_by_name.values()]
_LONGEST_SOCKET_PATH = 103
_OPTIONS = [
    ("grpc.so_reuseport", 0),  # or two homes could share a port unawares
    # By default gRPC cancels calls once 1,000 wait, which a burst reaches and clients do not retry.
    ("grpc.server.max_pending_requests", MOST_WAITING),
    ("grpc.server.max_pending_requests_hard_limit", MOST_WAITING),
    ("grpc.max_receive_message_length", wire.LARGEST_MESSAGE),
]


class Listening(NamedTuple):
    server: grpc.aio.Server
    address: str
    own_address: str  # for the home's own commands and actors


async def start_server(service: Service, keys: Keys, listen: Listen, port: int) -> Listening:
    home = service.home
    gate, rpc = Gate(keys, RateLimiter(home), home.cards()), Rpc(service, keys)
    services.add_RingfenceServicer_to_server(rpc, gate)
    services.add_AdminServicer_to_server(rpc, gate)
    health_pb2_grpc.add_HealthServicer_to_server(checks := health.aio.HealthServicer(), gate)  # pyright: ignore
    for name in _SERVICE_NAMES:
        await checks.set(name, health_pb2.HealthCheckResponse.SERVING)
    mirror = reflection.aio.ReflectionServicer([*_SERVICE_NAMES, health.SERVICE_NAME, reflection.SERVICE_NAME])
    reflection_pb2_grpc.add_ServerReflectionServicer_to_server(mirror, gate)
    server = grpc.aio.server(handlers=[gate], options=_OPTIONS)
    tls, address = listen.tls(home), listen.bound(port)
    try:
        port = server.add_secure_port(address, _credentials(tls)) if tls else server.add_insecure_port(address)
    except RuntimeError:
        raise listen.cannot_bind(port, "--port") from None
    own_address = _own_socket(home) if tls else listen.bound(port)
    if tls:
        server.add_insecure_port(own_address)
    await server.start()
    return Listening(server, listen.shown(port), own_address)


def _credentials(tls: Tls) -> grpc.ServerCredentials:
    authority = tls.client_ca.read_bytes() if tls.client_ca else None
    return grpc.ssl_server_credentials(
        [(tls.key.read_bytes(), tls.certificate.read_bytes())], authority, bool(authority)
    )


def _own_socket(home: Home) -> str:
    """Only the home's owner can reach it, so the home's own processes need no certificate."""
    path = home.folder("run") / "grpc.sock"
    if len(bytes(path)) > _LONGEST_SOCKET_PATH:
        raise RingfenceError(f"{path} is too long for a socket. Name the home by a shorter path, such as a link")
    return f"unix:{quote(str(path))}"
