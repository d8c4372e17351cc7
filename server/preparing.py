"""Does once, at installation, what would otherwise slow every start: compiling kernels and loading Neo4j's classes."""

import os
import subprocess
import tempfile
from pathlib import Path

from ..cases.library import library
from ..cases.queries import run_query
from ..core.events import DEFAULT_SOURCE
from ..core.home import Home
from ..core.progress import say
from ..engine.journal import Journal
from ..engine.replica import Doing, Replica
from ..graph import neo4j_install
from ..graph.neo4j_keeper import class_cache, java_command
from ..graph.neo4j_server import neo4j_for
from ..graph.store import Store
from ..sources import simulator
from .importing import import_files
from .outlet import outlet_for


def rehearse(home: Home) -> None:
    simulator.write_folder(simulator.simulate(0, 200, 30), bank := home.folder("bank"))
    with neo4j_for(home) as neo4j:
        with outlet_for(home, neo4j) as outlet:
            import_files(home, outlet, [bank], DEFAULT_SOURCE)
        with Store(neo4j.address()) as store:
            for name, query in library().items():
                run_query(store, name, {own.name: "-" for own in query.parameters.values() if own.default is None})


def cache_classes(home: Home, jars: Path) -> None:
    """Java's ahead-of-time cache (JEP 483). Another build of Java passes it over."""
    record, draft = home.path / "classes", class_cache(jars).with_suffix(".draft")
    noted = f"-XX:AOTConfiguration={record}"
    os.environ.update(JAVA_TOOL_OPTIONS=f"-XX:AOTMode=record {noted}", NEO4J_URI="")
    rehearse(home)
    del os.environ["JAVA_TOOL_OPTIONS"]
    creating = [*java_command(neo4j_install.java(), jars), "-XX:AOTMode=create", noted, f"-XX:AOTCache={draft}"]
    subprocess.run(creating, stdout=subprocess.DEVNULL, check=True)
    draft.rename(class_cache(jars))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        if not class_cache(jars := neo4j_install.jars()).exists():
            say("Rehearsing Neo4j on a simulated bank, so that it starts sooner (once: about a minute)")
            cache_classes(Home(Path(folder, "rehearsal")), jars)
        with Journal(home := Home(Path(folder, "empty"))) as journal:
            Replica(home, journal.epoch(), None, Doing()).warm(0, 0)
