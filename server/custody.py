"""What the commands that copy or remove a home's data work with."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, NamedTuple

from ..core import locks
from ..core.errors import RingfenceError
from ..core.home import Home
from ..cypher import statement
from ..engine.journal import Journal
from ..engine.journal_editor import JournalEditor
from ..graph.neo4j_server import Neo4jAddress, neo4j_for
from ..graph.store import Store
from .outlet import Outlet, outlet_for


class Custody(NamedTuple):
    home: Home
    journal: JournalEditor
    store: Store
    outlet: Outlet

    def reload(self, cause: str, author: str) -> None:
        """Once old events were changed. A running service answers from the old state until the new one is warm."""
        self.outlet.rebuild(cause, author)
        for snapshot in self.home.snapshots.iterdir():
            snapshot.unlink(missing_ok=True)


def alone(home: Home) -> IO[str]:
    """Keeps a backup from catching an erasure or undo half done."""
    return locks.hold(home.folder("run") / "custody.lock")


@contextmanager
def filled_graph(journal: Journal, address: Neo4jAddress) -> Iterator[Store]:
    """An empty one most likely means that the home's graph is elsewhere, and would be missed."""
    with Store(address) as store:
        if not store.read(statement("read_stamp"))[0]["occupied"]:
            raise RingfenceError(
                f"Neo4j at {address.uri} is empty. Set NEO4J_URI if this home uses an outside server, "
                "or else run ringfence serve once"
            )
        store.stamp(journal.id)
        yield store


@contextmanager
def custody_of(home: Home) -> Iterator[Custody]:
    """Whether or not its service runs."""
    with (
        neo4j_for(home) as neo4j,
        outlet_for(home, neo4j) as outlet,
        alone(home),
        JournalEditor(home) as journal,
        filled_graph(journal, neo4j.address()) as store,
    ):
        yield Custody(home, journal, store, outlet)
