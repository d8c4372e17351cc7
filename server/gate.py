"""The one way in to every gRPC method. It is no interceptor, because those of grpc.aio slow every call."""

import inspect
from collections.abc import AsyncIterator
from typing import Any

import grpc
from grpc_health.v1 import health

from ..core.cards import CardHasher
from ..core.errors import RingfenceError
from . import request_log, wire
from .access import caller, may_call
from .keys import Keys
from .limits import RateLimiter


class _Refusal(Exception):
    def __init__(self, code: grpc.StatusCode, message: str) -> None:
        self.code, self.message = code, message


class Gate(grpc.GenericRpcHandler):
    """Services are added to this in the server's place, and it is the server's only handler.

    It checks the key, the role and the rate before a request is read, and turns errors into statuses.
    """

    def __init__(self, keys: Keys, limiter: RateLimiter, cards: CardHasher) -> None:
        self._keys, self._limiter, self._cards = keys, limiter, cards
        self._methods: dict[str, tuple[str | None, grpc.RpcMethodHandler]] = {}

    def add_generic_rpc_handlers(self, handlers: Any) -> None:
        """Generated code offers each service twice, and the other way is the one taken."""

    def add_registered_method_handlers(self, service: str, handlers: dict[str, grpc.RpcMethodHandler]) -> None:
        for method, handler in handlers.items():
            is_open = service == health.SERVICE_NAME
            self._methods[f"/{service}/{method}"] = (
                (None, handler) if is_open else (method, self._wrap(method, handler))
            )

    def service(self, handler_call_details: Any) -> grpc.RpcMethodHandler | None:
        method, handler = self._methods.get(handler_call_details.method, (None, None))
        if method is None or (refusal := self._refusal(method, handler_call_details.invocation_metadata)) is None:
            return handler

        async def refuse(_: Any, context: Any) -> None:
            await self._fail(method, context, refusal)

        return grpc.stream_unary_rpc_method_handler(refuse)  # as a stream, so that the request is never read

    def _refusal(self, method: str, metadata: Any) -> _Refusal | None:
        if (key := caller(self._keys, metadata)) is None:
            return _Refusal(grpc.StatusCode.UNAUTHENTICATED, "Send a valid key as 'authorization: Bearer KEY'")
        if not may_call(key, method):
            return _Refusal(grpc.StatusCode.PERMISSION_DENIED, f"The role {key.role} may not call {method}")
        if objection := self._limiter.objection(key):
            return _Refusal(grpc.StatusCode.RESOURCE_EXHAUSTED, objection)
        return None

    def _wrap(self, method: str, handler: Any) -> grpc.RpcMethodHandler:
        streams_in = handler.request_streaming
        kind = "_".join("stream" if streams else "unary" for streams in (streams_in, handler.response_streaming))
        behave = getattr(handler, kind)

        async def checked(requests: AsyncIterator[Any], context: Any) -> AsyncIterator[Any]:
            """A stream outlives the check that let it open."""
            async for request in requests:
                if refusal := self._refusal(method, context.invocation_metadata()):
                    raise refusal
                yield request

        async def answer(request: Any, context: Any) -> Any:
            try:
                return await behave(checked(request, context) if streams_in else request, context)
            except Exception as error:
                await self._fail(method, context, error)

        async def answers(request: Any, context: Any) -> AsyncIterator[Any]:
            try:
                async for reply in behave(checked(request, context) if streams_in else request, context):
                    yield reply
            except Exception as error:
                await self._fail(method, context, error)

        return handler._replace(**{kind: answers if inspect.isasyncgenfunction(behave) else answer})

    async def _fail(self, method: str, context: Any, error: Exception) -> None:
        if isinstance(error, grpc.aio.AbortError):
            raise error
        id, fault = request_log.request_id(dict(context.invocation_metadata()).get(request_log.HEADER)), None
        if isinstance(error, _Refusal):
            code, message = error.code, error.message
        elif isinstance(error, RingfenceError):
            code, message = wire.code_of(error), wire.message_of(error, self._cards)
        else:
            code, message, fault = grpc.StatusCode.INTERNAL, request_log.apology(id), error
        request_log.log_failure(id, method, code.name, fault)
        await context.abort(code, message, ((request_log.HEADER, id),))
