"""Where and how the gRPC service listens."""

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection, reflection_pb2_grpc

from ..core.errors import RingfenceError
from ..core.home import LOOPBACK
from ..engine.sequencer import MOST_WAITING
from ..proto import ringfence_pb2 as pb
from ..proto import ringfence_pb2_grpc as services
from . import wire
from .gate import Gate
from .keys import Keys
from .rpc import Rpc
from .service import Service

_SERVICE_NAMES = [service.full_name for service in pb.DESCRIPTOR.services_by_name.values()]
_OPTIONS = [
    ("grpc.so_reuseport", 0),  # or two homes could share a port unawares
    # By default gRPC cancels calls once 1,000 wait, which a burst reaches and clients do not retry.
    ("grpc.server.max_pending_requests", MOST_WAITING),
    ("grpc.server.max_pending_requests_hard_limit", MOST_WAITING),
    ("grpc.max_receive_message_length", wire.LARGEST_MESSAGE),
]


async def start_server(service: Service, keys: Keys, port: int) -> tuple[grpc.aio.Server, str]:
    gate, rpc = Gate(keys), Rpc(service, keys)
    services.add_RingfenceServicer_to_server(rpc, gate)
    services.add_AdminServicer_to_server(rpc, gate)
    health_pb2_grpc.add_HealthServicer_to_server(checks := health.aio.HealthServicer(), gate)  # pyright: ignore
    for name in _SERVICE_NAMES:
        await checks.set(name, health_pb2.HealthCheckResponse.SERVING)
    mirror = reflection.aio.ReflectionServicer([*_SERVICE_NAMES, health.SERVICE_NAME, reflection.SERVICE_NAME])
    reflection_pb2_grpc.add_ServerReflectionServicer_to_server(mirror, gate)
    server = grpc.aio.server(handlers=[gate], options=_OPTIONS)
    try:
        port = server.add_insecure_port(f"{LOOPBACK}:{port}")
    except RuntimeError:
        raise RingfenceError(f"Port {port} is in use. Choose another with --port") from None
    await server.start()
    return server, f"{LOOPBACK}:{port}"
