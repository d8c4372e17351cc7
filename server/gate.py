"""The one way in to every gRPC method. It is no interceptor, because those of grpc.aio slow every call."""

from typing import Any

import grpc
from grpc_health.v1 import health

from .access import caller, may_call
from .keys import Keys


def _refusal(code: grpc.StatusCode, message: str) -> grpc.RpcMethodHandler:
    async def refuse(_: Any, context: Any) -> None:
        await context.abort(code, message)

    return grpc.stream_unary_rpc_method_handler(refuse)  # as a stream, so that the request is never read


class Gate(grpc.GenericRpcHandler):
    """Services are added to this in the server's place, and it is the server's only handler."""

    def __init__(self, keys: Keys) -> None:
        self._keys = keys
        self._methods: dict[str, tuple[str | None, grpc.RpcMethodHandler]] = {}

    def add_generic_rpc_handlers(self, handlers: Any) -> None:
        """Generated code offers each service twice, and the other way is the one taken."""

    def add_registered_method_handlers(self, service: str, handlers: dict[str, grpc.RpcMethodHandler]) -> None:
        for method, handler in handlers.items():
            self._methods[f"/{service}/{method}"] = None if service == health.SERVICE_NAME else method, handler

    def service(self, handler_call_details: Any) -> grpc.RpcMethodHandler | None:
        method, handler = self._methods.get(handler_call_details.method, (None, None))
        if method is None:
            return handler
        if (key := caller(self._keys, handler_call_details.invocation_metadata)) is None:
            return _refusal(grpc.StatusCode.UNAUTHENTICATED, "Send a valid key as 'authorization: Bearer KEY'")
        if not may_call(key, method):
            return _refusal(grpc.StatusCode.PERMISSION_DENIED, f"The role {key.role} may not call {method}")
        return handler
