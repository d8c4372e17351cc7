"""Who may call what."""

from collections.abc import Awaitable, Callable, Iterable
from typing import Any

import grpc

from .keys import ROLES, Key, Keys

_OPEN = "/grpc.health.v1.Health/"
# Whatever is not named here is for admins alone.
PERMITTED = {
    "Score": ("switch",),
    "ScoreBatch": ("switch",),
    "ScoreSession": ("switch",),
    "ScoreStaffSession": ("switch",),
    "AddIntel": ("investigator",),
    "Ingest": ("switch",),
    "Explain": ("investigator",),
    "GetReport": ("investigator",),
    "Inspect": ("investigator",),
    "ReadText": ("investigator",),
    "GetLoad": ROLES,
    "Judge": ("investigator",),
    "GetStatus": ROLES,
    "ServerReflectionInfo": ROLES,
}


def may_call(key: Key, method: str) -> bool:
    return key.role == "admin" or key.role in PERMITTED.get(method, ())


def caller(keys: Keys, metadata: Iterable[tuple[str, Any]] | None) -> Key | None:
    scheme, _, secret = next((str(value) for name, value in metadata or () if name == "authorization"), "").partition(
        " "
    )
    return keys.find(secret.strip()) if scheme.lower() == "bearer" else None


def _refusal(code: grpc.StatusCode, message: str) -> grpc.RpcMethodHandler:
    async def refuse(_: Any, context: Any) -> None:
        await context.abort(code, message)

    return grpc.stream_unary_rpc_method_handler(refuse)


class KeyCheck(grpc.aio.ServerInterceptor):
    def __init__(self, keys: Keys) -> None:
        self._keys = keys

    async def intercept_service(self, continuation: Callable[[Any], Awaitable[Any]], handler_call_details: Any) -> Any:
        path = handler_call_details.method
        if not path.startswith(_OPEN):
            key, method = caller(self._keys, handler_call_details.invocation_metadata), path.rpartition("/")[2]
            if key is None:
                return _refusal(grpc.StatusCode.UNAUTHENTICATED, "Send a valid key as 'authorization: Bearer KEY'")
            if not may_call(key, method):
                return _refusal(grpc.StatusCode.PERMISSION_DENIED, f"The role {key.role} may not call {method}")
        return await continuation(handler_call_details)
