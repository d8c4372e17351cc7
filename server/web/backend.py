"""What the pages and the REST routes work with, and who is asking."""

import time
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, lru_cache

from ...cases.case_file import read_case
from ...cases.entities import past_of, threat_paths
from ...cases.queue import read_queue
from ...cases.statistics import Statistics, read_statistics
from ...core.errors import Forbidden, Overloaded, RingfenceError, Unavailable
from ...core.home import Home
from ...engine.drift import usual_bands
from ...engine.journal import Journal
from ...engine.model import load_model
from ...graph.neo4j_server import Neo4jAddress
from ...graph.store import Store
from ..access import may_call
from ..client import Client
from ..keys import Key, Keys
from ..limits import RateLimiter

# Whoever may explain a decision may read the graph behind it, and work on its case.
INVESTIGATE = "Explain"
_START_PAUSE_S = 0.5


class NotLoggedIn(Forbidden):
    pass


class Backend:
    def __init__(self, home: Home, neo4j: Neo4jAddress) -> None:
        self.home, self.store, self.keys, self.cards = home, Store(neo4j), Keys(home), home.cards()
        self.model = lru_cache(maxsize=64)(lambda version: load_model(home, version))
        self._usual_bands = cache(lambda version: usual_bands(self.model(version)))
        self._connection: Client | None = None
        self._limiter = RateLimiter(home)

    def caller(self, secret: str, method: str) -> Caller:
        """`method` is the gRPC call whose roles apply. It counts towards the key's rate."""
        caller = self.permitted(secret, method)
        if objection := self._limiter.objection(caller.key):
            raise Overloaded(objection)
        return caller

    def permitted(self, secret: str, method: str) -> Caller:
        if (key := self.keys.find(secret)) is None:
            raise NotLoggedIn("This key is not valid")
        if not may_call(key, method):
            raise Forbidden(f"The role {key.role} may not do this")
        return Caller(self, key, secret)

    def connection(self) -> Client:
        if self._connection is None:
            try:
                self._connection = Client(self.home.service_address.read_text(), "")
            except FileNotFoundError:
                raise Unavailable("The service is starting") from None
        return self._connection

    def statistics(self, version: str, days: int) -> Statistics:
        return read_statistics(self.store, days, version, self._usual_bands(version))

    def warm(self) -> None:
        """Neo4j takes up to a second to plan a statement, which the first visitor should not wait for."""
        while not self.home.is_served:  # Neo4j may be starting too
            time.sleep(_START_PAUSE_S)
        with suppress(RingfenceError), Journal(self.home) as journal:
            self.statistics(journal.epoch().model_version, 1)
            read_queue(self.store, self.cards, status=None, text="-")
            for row in read_queue(self.store, self.cards, limit=1).cases:
                for event in read_case(self.store, row.id).events[:1]:
                    past_of(self.store, event.seq)
                    threat_paths(self.store, event.seq)

    def investigators(self) -> list[str]:
        return sorted({key.name for key in self.keys.all() if may_call(key, INVESTIGATE)})


@dataclass(repr=False)
class Caller:
    backend: Backend
    key: Key
    _secret: str

    @property
    def client(self) -> Client:
        """With the caller's own key, so that the service checks the role and records the author."""
        return self.backend.connection().with_key(self._secret)

    def again(self) -> Caller:
        """An open page outlives the check that let it open."""
        return self.backend.permitted(self._secret, INVESTIGATE)
