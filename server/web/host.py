"""The actor that serves HTTP and pushes the webhook, away from the process that payments go through."""

import os
import socket
import threading
import time

from ...core.home import Home
from ...graph.neo4j_server import Neo4jAddress
from ..tls import Listen
from ..webhook import Pusher

_RETRY_SECONDS = 5


class WebHost:
    def __init__(self, home: Home, neo4j: Neo4jAddress, port: int) -> None:
        os.environ.update(MATPLOTLIB="false", NICEGUI_STORAGE_PATH=str(home.folder("run")))
        import uvicorn

        from .app import build_app

        app = build_app(home, neo4j)
        self._listen = Listen.of(home)
        config = uvicorn.Config(app, log_config=None, log_level="error", server_header=False, ws="wsproto")
        config.load()
        config.ssl = tls.context() if (tls := self._listen.tls(home)) else None
        self._server, self._scheme = uvicorn.Server(config), "https" if tls else "http"
        self._port, self._url, self._pusher = port, "", Pusher(home)
        for job in (self._push, app.state.backend.warm):
            threading.Thread(target=job, daemon=True).start()

    def work(self) -> tuple[str, str | None]:
        """Returns its address, and why the webhook is held up, if it is."""
        if not self._url:
            address = self._listen.address
            try:
                family = socket.AF_INET6 if ":" in address else socket.AF_INET
                listener = socket.create_server((address, self._port), family=family, dualstack_ipv6=address == "::")
            except OSError:
                raise self._listen.cannot_bind(self._port, "--http-port") from None
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._url = f"{self._scheme}://{self._listen.shown(listener.getsockname()[1])}"
            threading.Thread(target=self._server.run, args=[[listener]], daemon=True).start()
        return self._url, self._pusher.problem

    def _push(self) -> None:
        while True:
            try:
                time.sleep(self._pusher.work())
            except Exception as error:
                self._pusher.problem = f"The webhook failed: {type(error).__name__}"
                time.sleep(_RETRY_SECONDS)
