"""Makes a home from a backup, and rewrites a home's stores. Both build beside the old data, and then switch."""

import os
import shutil
import zipfile
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO, Any

from ..core import clock, erasures, locks
from ..core.erasures import ErasureList, Erasures, decode_erasures
from ..core.errors import RingfenceError, Unavailable
from ..core.home import Home
from ..core.progress import say
from ..engine.journal_editor import JournalEditor
from ..graph import dump
from ..graph.neo4j_keeper import Files
from ..graph.neo4j_server import neo4j_for
from ..graph.store import Store
from .backups import KEPT_OF_RUN, REPLACED, add_graph, load_graph, opened, scratch
from .custody import Custody, alone, filled_graph
from .erasing import apply_erasures
from .outlet import outlet_for, try_writer_lock

_STAYING = ("run", REPLACED, ".scratch", "lost+found")


class InUse(Unavailable):
    def __init__(self, home: Home) -> None:
        super().__init__(f"{home.path} is in use. Stop its service, and wait for other commands to end")


def restore(home: Home, path: Path, author: str, *, replace: bool, lists: list[Path]) -> dict[str, Any]:
    """`lists` are lists of erasures, or later backups. The home's own list is applied too."""
    _require_room(home, path, replace)
    with opened(path) as backup, unserved(home), alone(home), scratch(home) as folder:
        if locks.is_held(Files(home).keeper_lock):
            raise InUse(home)
        new = backup.unpack(folder)
        known = _merge_erasures(new, home, lists)
        with neo4j_for(new) as neo4j, JournalEditor(new) as journal, Store(neo4j.address()) as store:
            say("Loading the graph")
            backup.load_graph(store)
            store.claim(journal.id)
            with outlet_for(new, neo4j) as outlet:
                outlet.wait_for_graph()
                custody = Custody(new, journal, store, outlet)
                erased = apply_erasures(custody, "applied again after a restore", author) if known else {}
        if any(erased.values()):
            compact(new)
        aside = _switch(home, new)
    return {
        "taken_at": backup.manifest.time,
        "journal_events": backup.manifest.journal_events,
        "events_erased_again": erased.get("events_changed", 0),
        "old_home": aside and str(aside),
    }


def compact(home: Home) -> bool:
    """Rewrites the journal and the home's own Neo4j, so that no file holds what was deleted.

    False if Neo4j is an outside one, whose files are out of reach.
    """
    files = Files(home)
    with unserved(home), alone(home), JournalEditor(home) as journal, ExitStack() as stack:
        journal.compact()
        if os.environ.get("NEO4J_URI"):
            return False
        if locks.is_held(files.keeper_lock):
            raise InUse(home)
        folder = stack.enter_context(scratch(home))
        archive = stack.enter_context(zipfile.ZipFile(folder / "graph.zip", "w", zipfile.ZIP_DEFLATED))
        with neo4j_for(home) as neo4j, filled_graph(journal, neo4j.address()) as store:
            stack.enter_context(locks.hold(files.root / "start.lock"))  # a newcomer waits for the new files
            definitions = dump.own_definitions(store)
            with dump.held_still(store) as pages:
                add_graph(archive, pages)
        if locks.is_held(files.keeper_lock):
            raise InUse(home)
        (new := Home(folder / "home")).secret("neo4j-password", lambda: files.password)
        with neo4j_for(new) as neo4j, Store(neo4j.address()) as store:
            say("Rewriting Neo4j's files")
            load_graph(archive, store, definitions)
            store.claim(journal.id)
        os.sync()
        (files.root / "data").rename(folder / "old")
        (Files(new).root / "data").rename(files.root / "data")
        shutil.rmtree(files.root / "logs", ignore_errors=True)  # errors quote values
        shutil.rmtree(files.draft, ignore_errors=True)  # of a bulk import that was killed
    return True


def unserved(home: Home) -> IO[str]:
    if lock := try_writer_lock(home):
        return lock
    raise InUse(home)


def _contents(home: Home) -> list[Path]:
    return [path for path in home.path.glob("*") if path.name not in _STAYING]


def _require_room(home: Home, backup: Path, replace: bool) -> None:
    if backup.resolve().is_relative_to(home.path.resolve()) and not backup.resolve().is_relative_to(
        home.path / REPLACED
    ):
        raise RingfenceError(f"{backup} is inside the home. Move it elsewhere first")
    found = [path for path in _contents(home) if path.name != erasures.FILE_NAME]
    if not any(path.is_file() or any(own.suffix != ".lock" for own in path.iterdir()) for path in found):
        return
    if not (home.journal.exists() or (home.path / "secrets").exists()):
        raise RingfenceError(f"{home.path} is neither empty nor a home. Name another --home")
    if not replace:
        raise RingfenceError(f"{home.path} is a home already. Name another --home, or put it aside with --replace")


def _merge_erasures(new: Home, old: Home, lists: list[Path]) -> bool:
    """Returns whether anybody is erased."""
    known, own = Erasures(new), old.path / erasures.FILE_NAME
    for path in [*lists, *([own] if own.exists() else [])]:
        found = _erasures_in(path)
        if found and found.hash_key_fingerprint == known.fingerprint:
            known.merge(found.hashes)
        elif found and path in lists:
            raise RingfenceError(f"{path} lists the erasures of another home, with another hash key")
    return len(known) > 0


def _erasures_in(path: Path) -> ErasureList | None:
    if not zipfile.is_zipfile(path):
        return decode_erasures(path.read_bytes(), path)
    with opened(path) as backup:
        return decode_erasures(content, path) if (content := backup.read(erasures.FILE_NAME)) else None


def _switch(home: Home, new: Home) -> Path | None:
    """By entries, as the home itself may be a mount point. Returns where the old ones went."""
    os.sync()
    aside = home.path / REPLACED / f"{clock.to_datetime(clock.now()):%Y%m%dT%H%M%S.%fZ}"
    was_home = home.journal.exists() or (home.path / "secrets").exists()
    aside.mkdir(mode=0o700, parents=True)
    for path in [*_contents(home), *home.folder("run").glob("*.cursor")]:
        path.rename(aside / path.name)
    for path in new.folder("run").iterdir():
        if path.suffix in KEPT_OF_RUN and not (home.folder("run") / path.name).exists():
            path.rename(home.folder("run") / path.name)
    # The journal comes last: until then, no command takes this for a home.
    for path in sorted(_contents(new), key=lambda path: path.name == new.journal.name):
        path.rename(home.path / path.name)
    home.path.chmod(0o700)
    if was_home:
        return aside
    shutil.rmtree(aside)
    with suppress(OSError):
        aside.parent.rmdir()
    return None
