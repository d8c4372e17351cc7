"""The connection to the graph of record."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, Self

import neo4j
from neo4j.exceptions import AuthError, DatabaseUnavailable, DriverError, Neo4jError, TransientError

from ..core.errors import RingfenceError, Unavailable
from ..core.events import Event
from ..core.home import require_format
from ..cypher import statement
from . import schema
from .neo4j_server import Neo4jAddress

_HISTORY_PAGE = 20_000
_CONNECT_SECONDS = 10


class Refused(RingfenceError):
    """Neo4j will never take this statement with these values."""


class NeedsRestart(Unavailable):
    """As after a full disk."""


class Stamp(NamedTuple):
    cursor: int  # the last journal event that the graph holds
    set_aside: int


class Store:
    def __init__(self, address: Neo4jAddress) -> None:
        self._address = address
        with self._translated_errors():
            self._driver = neo4j.GraphDatabase.driver(
                address.uri,
                auth=(address.username, address.password),
                telemetry_disabled=True,
                connection_timeout=_CONNECT_SECONDS,
                notifications_min_severity="OFF",
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._driver.close()

    @contextmanager
    def transaction(self, *, write: bool = False, timeout_s: float | None = None) -> Iterator[Any]:
        """Commits unless the block raises. Neo4j itself refuses writes in one that is not for writing."""
        mode = neo4j.WRITE_ACCESS if write else neo4j.READ_ACCESS
        with (
            self._translated_errors(),
            self._driver.session(database=self._address.database, default_access_mode=mode, fetch_size=5000) as session,
            session.begin_transaction(timeout=timeout_s) as transaction,
        ):
            yield transaction

    def read(self, cypher: str, /, **parameters: Any) -> list[dict[str, Any]]:
        with self.transaction() as transaction:
            return transaction.run(cypher, parameters).data()

    def write(self, cypher: str, /, **parameters: Any) -> list[dict[str, Any]]:
        with self.transaction(write=True) as transaction:
            return transaction.run(cypher, parameters).data()

    def run(self, statements: Iterable[tuple[str, Any]]) -> None:
        """In one transaction, each with its `$rows`."""
        with self.transaction(write=True) as transaction:
            for cypher, rows in statements:
                transaction.run(cypher, rows=rows).consume()

    def claim(self, journal_id: str) -> Stamp:
        """Stamps an empty database as this journal's, and refuses any that is somebody else's."""
        if self._stamp(journal_id) is None:
            self.write(statement("write_stamp"), journalId=journal_id, schemaVersion=schema.VERSION)
        with self.transaction(write=True, timeout_s=0) as transaction:  # it may have a whole graph to index
            for definition in schema.DEFINITIONS:
                transaction.run(definition)
        with self.transaction(timeout_s=0) as transaction:
            transaction.run("CALL db.awaitIndexes(86400)").consume()
        return self.stamp(journal_id)

    def stamp(self, journal_id: str) -> Stamp:
        if stamp := self._stamp(journal_id):
            return stamp
        raise Unavailable(f"Neo4j at {self._address.uri} is empty")

    def append(self, journal_id: str, after: int, through: int, statements: Iterable[tuple[str, Any]]) -> None:
        """The cursor moves in the same transaction, so each event is written exactly once."""
        with self.transaction(write=True) as transaction:
            if not transaction.run(
                statement("advance_cursor"), journalId=journal_id, after=after, through=through
            ).data():
                raise Unavailable("The graph's cursor moved")
            for cypher, rows in statements:
                transaction.run(cypher, rows=rows).consume()

    def pages(self, after: int, through: int) -> Iterator[list[tuple[int, Event, schema.Properties]]]:
        """Events in order, each between its seq and its node."""
        for start in range(after, through, _HISTORY_PAGE):
            with self.transaction() as transaction:
                rows = transaction.run(
                    statement("read_events"), after=start, through=min(start + _HISTORY_PAGE, through)
                )
                page = [(node["seq"], schema.from_properties(labels, node), node) for labels, node in rows]
            yield page

    def history(self, through: int) -> Iterator[tuple[int, Event]]:
        return ((seq, event) for page in self.pages(0, through) for seq, event, _ in page)

    def journal_id(self) -> str:
        if stamp := self.read(statement("read_stamp"))[0]["stamp"]:
            return stamp["journalId"]
        raise RingfenceError(f"Neo4j at {self._address.uri} holds no Ringfence graph. Is NEO4J_URI set, and right?")

    def _stamp(self, journal_id: str) -> Stamp | None:
        found = self.read(statement("read_stamp"))[0]
        if not found["occupied"]:
            return None
        database = f"The database {self._address.database!r} at {self._address.uri}"
        if found["stamp"] is None or found["stamp"].get("journalId") != journal_id:
            owner = "another Ringfence home" if found["stamp"] else "something other than Ringfence"
            raise RingfenceError(f"{database} holds the data of {owner}. Nothing was written to it. Use an empty one")
        require_format(database, found["stamp"].get("schemaVersion"), schema.VERSION)
        return Stamp(found["stamp"]["cursor"], found["setAside"])

    @contextmanager
    def _translated_errors(self) -> Iterator[None]:
        try:
            yield
        except AuthError:
            raise RingfenceError(
                f"Neo4j at {self._address.uri} refused the log-in of {self._address.username}"
            ) from None
        except neo4j.exceptions.ConfigurationError as error:
            raise RingfenceError(f"NEO4J_URI is not usable: {error}") from None
        except (DriverError, TransientError, OSError) as error:
            kind = NeedsRestart if isinstance(error, DatabaseUnavailable) else Unavailable
            raise kind(f"Neo4j at {self._address.uri} is not available: {error}") from None
        except Neo4jError as error:
            code = error.code or ""
            if "needs to be restarted" in f"{error.message}":
                raise NeedsRestart(f"Neo4j: {error.message}") from None
            if "TimedOut" in code:
                raise Unavailable(
                    "Neo4j did not finish in time. Ask for less: a shorter period, or fewer hops"
                ) from None
            kind = Refused if ".Statement." in code or ".Schema." in code else RingfenceError
            raise kind(f"Neo4j: {error.message}") from None
