"""Where the service may be reached. Any address but loopback needs TLS."""

import socket
import ssl
from pathlib import Path
from typing import Annotated, NamedTuple, Self

import msgspec

from ..core.errors import RingfenceError
from ..core.home import LOOPBACK, LOOPBACK_NAMES, Home
from ..core.secret_files import secret_file
from ..core.settings import Section, settings

Port = Annotated[int, msgspec.Meta(ge=0, le=65535)]
_EVERYWHERE = ("0.0.0.0", "::")


class Tls(NamedTuple):
    certificate: Path
    key: Path
    client_ca: Path | None

    def context(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.certificate, self.key, password=lambda: "")  # never a prompt
        if self.client_ca:
            context.load_verify_locations(self.client_ca)
            context.verify_mode = ssl.CERT_REQUIRED
        return context


class Listen(Section, frozen=True):
    address: Annotated[str, msgspec.Meta(min_length=1)] = LOOPBACK
    port: Port | None = None
    http_port: Port | None = None
    certificate: str = ""
    key: str = ""
    client_ca: str = ""

    def __post_init__(self) -> None:
        if bool(self.certificate) != bool(self.key) or (self.client_ca and not self.key):
            raise ValueError("TLS needs both a certificate and a key")
        if self.address not in LOOPBACK_NAMES and not self.key:
            raise ValueError(f"to listen on {self.address}, give a certificate and a key: only {LOOPBACK} needs no TLS")

    @classmethod
    def of(cls, home: Home) -> Self:
        return settings(home, "listen", cls)

    def tls(self, home: Home) -> Tls | None:
        if not self.key:
            return None
        authority = home.path / self.client_ca if self.client_ca else None
        tls = Tls(home.path / self.certificate, secret_file(home.path / self.key), authority)
        if missing := [path for path in tls if path and not path.is_file()]:
            raise RingfenceError(f"{home.settings}, [listen]: there is no file {missing[0]}")
        try:
            tls.context()
        except ssl.SSLError as error:
            raise RingfenceError(
                f"{home.settings}, [listen]: the files must be PEM, and the key the certificate's own, "
                f"with no password ({error.reason or error})"
            ) from None
        return tls

    def bound(self, port: int) -> str:
        return f"[{self.address}]:{port}" if ":" in self.address else f"{self.address}:{port}"

    def shown(self, port: int) -> str:
        return f"{socket.gethostname()}:{port}" if self.address in _EVERYWHERE else self.bound(port)

    def cannot_bind(self, port: int, option: str) -> RingfenceError:
        return RingfenceError(
            f"Port {port} is in use, or {self.address} is not this machine's address. Choose another with {option}"
        )
