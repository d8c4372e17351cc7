"""Takes an import back."""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ..cases.report_job import withdraw_reports
from ..core import clock
from ..core.errors import InvalidInput, NotFound
from ..core.progress import say, throttled
from ..engine.imports import Import, imports_of
from ..engine.journal_editor import UNDO
from ..graph.removal import AT_ONCE, edit, take_back
from .custody import Custody


def undo(custody: Custody, paths: Sequence[Path], author: str) -> dict[str, Any]:
    """The latest import of these files or folders, or the latest of all. It can be cut short, and run again."""
    home, journal, store, outlet = custody
    with imports_of(home, journal) as imports:
        chosen = _choose(imports.all, paths)
        outlet.rebuild()  # if the import was cut short: the journal's last event must stay
        outlet.wait_for_graph()
        answered = journal.scored_later()

        def seqs() -> Iterator[int]:
            return (seq for first, last in chosen.runs or () for seq in range(first, last + 1) if seq not in answered)

        journal.delete(seqs())
        count, cases = 0, set[str]()
        report = throttled(lambda done: say(f"Took {done:,} events out of Neo4j"))
        for part in itertools.batched(seqs(), AT_ONCE, strict=False):
            cases |= edit(store, take_back, list(part)).cases
            report(count := count + len(part))
        custody.reload(f"{UNDO} of the import at {clock.to_iso(chosen.time)}: {count:,} events", author)
        withdraw_reports(home, store, cases)
        imports.all.remove(chosen)
        imports.save()
    kept = sum(last - first + 1 for first, last in chosen.runs or ()) - count
    return {"files": chosen.files, "removed": count, "kept_because_scored": kept}


def _choose(imports: Sequence[Import], paths: Sequence[Path]) -> Import:
    """A file need not exist any more."""
    places = [path.resolve() for path in paths]

    def is_named(file: str) -> bool:
        return not places or Path(file) in places or Path(file).parent in places

    chosen = next((own for own in reversed(imports) if any(map(is_named, own.files))), None)
    if chosen is None:
        latest = f" The latest was of {', '.join(imports[-1].files)}" if imports else ""
        raise NotFound(f"There is no import{' of ' * bool(paths)}{', '.join(map(str, paths))} to take back.{latest}")
    if others := [file for file in chosen.files if not is_named(file)]:
        raise InvalidInput("PATHS", f"were imported together with {', '.join(others)}. Name these too: all go at once")
    if strays := [str(place) for place in places if not any(place in (Path(f), Path(f).parent) for f in chosen.files)]:
        raise InvalidInput("PATHS", f"{', '.join(strays)} came by another import. Take back one import at a time")
    return chosen
