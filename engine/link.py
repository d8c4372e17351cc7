"""The line from the sequencer to a replica. A Ray call costs each end about as much as scoring a payment does."""

import asyncio
import hmac
import pickle
import socket
import struct
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from ..core.errors import Unavailable

_LENGTH = struct.Struct("<I")
_GREETING_SECONDS = 2


def _framed(message: object) -> bytes:
    content = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    return _LENGTH.pack(len(content)) + content


def answer_calls(listener: socket.socket, token: bytes, target: object) -> None:
    """For the first caller that knows the token, in order, until it hangs up."""
    while True:
        connection = listener.accept()[0]
        connection.settimeout(_GREETING_SECONDS)
        with suppress(OSError):
            if hmac.compare_digest(connection.recv(len(token)), token):
                break
        connection.close()
    listener.close()
    connection.settimeout(None)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with suppress(OSError), connection, connection.makefile("rb") as incoming:
        while length := incoming.read(_LENGTH.size):
            method, arguments = pickle.loads(incoming.read(*_LENGTH.unpack(length)))
            try:
                reply = getattr(target, method)(*arguments), None
            except Exception as error:
                reply = None, f"{type(error).__name__}: {error}"
            connection.sendall(_framed(reply))


class Link(asyncio.Protocol):
    """Calls are answered in order. Any failure is `Unavailable`."""

    def __init__(self, token: bytes, on_loss: Callable[[Link], None]) -> None:
        self._token, self._on_loss, self._received = token, on_loss, bytearray()
        self._loop, self._pending = asyncio.get_running_loop(), deque[asyncio.Future[Any] | None]()
        self.lost = False

    @property
    def backlog(self) -> int:
        return len(self._pending)

    def call(self, method: str, *arguments: Any) -> asyncio.Future[Any]:
        self._send(reply := self._loop.create_future(), method, arguments)
        return reply

    def tell(self, method: str, *arguments: Any) -> None:
        self._send(None, method, arguments)

    def connection_made(self, transport: Any) -> None:
        self._transport = transport
        transport.write(self._token)

    def data_received(self, data: bytes) -> None:
        received = self._received
        received += data
        while len(received) >= _LENGTH.size and len(received) >= (
            end := _LENGTH.size + _LENGTH.unpack_from(received)[0]
        ):
            self._settle(self._pending.popleft(), *pickle.loads(received[_LENGTH.size : end]))
            del received[:end]

    def connection_lost(self, exc: Exception | None) -> None:
        self.lost = True
        self._on_loss(self)
        while self._pending:
            self._settle(self._pending.popleft(), None, "it died")

    def _send(self, reply: asyncio.Future[Any] | None, method: str, arguments: tuple[Any, ...]) -> None:
        if self.lost or self._transport.is_closing():
            return self._settle(reply, None, "it died")
        self._pending.append(reply)
        self._transport.write(_framed((method, arguments)))

    @staticmethod
    def _settle(reply: asyncio.Future[Any] | None, result: Any, failure: str | None) -> None:
        if reply is None or reply.done():
            return
        if failure is None:
            return reply.set_result(result)
        reply.set_exception(Unavailable(f"The engine failed: {failure}"))
        reply.exception()  # its caller may have stopped waiting
