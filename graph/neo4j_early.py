"""Neo4j's address before it has started, for a caller with other things to start meanwhile."""

from collections.abc import Iterator
from contextlib import contextmanager

from ..core import locks
from ..core.home import LOOPBACK, Home
from .neo4j_keeper import USER, Files
from .neo4j_server import Neo4jAddress, Neo4jLease, neo4j_for, running_neo4j


@contextmanager
def neo4j_ahead(home: Home) -> Iterator[tuple[Neo4jAddress, Neo4jLease]]:
    """The keeper takes the port that the home used last, so choosing it first settles it."""
    files, address = Files(home), None
    if not running_neo4j(home) and not locks.is_held(files.keeper_lock):
        address = Neo4jAddress(f"bolt://{LOOPBACK}:{home.port('bolt')}", USER, files.password)
    with neo4j_for(home) as lease:
        yield address or lease.address(), lease
