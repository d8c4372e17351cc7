"""Streams files into a home as history."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar

from ..core.errors import RingfenceError
from ..core.events import event_name
from ..core.home import Home
from ..core.intake import Intake
from ..core.progress import say, throttled
from ..sources.folder import EventReader, Rejections
from .outlet import Outlet

Item = TypeVar("Item")
_EVENTS_PER_CALL = 2_000


def in_parts(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    items = iter(items)
    while part := list(itertools.islice(items, size)):
        yield part


def import_files(home: Home, outlet: Outlet, paths: Iterable[Path], source: str) -> dict[str, Any]:
    """Every file is read to its end before anything is stored."""
    rejections, added, known = Rejections(say), Counter[str](), 0
    events = EventReader(Intake(home.cards(), source=source), rejections).in_time_order(paths)
    report = throttled(lambda count: say(f"Journaled {count:,} events"))
    for part in in_parts(events, _EVENTS_PER_CALL):
        for (origin, event), result in zip(part, outlet.add([event for _, event in part], history=True), strict=True):
            if isinstance(result, RingfenceError):
                rejections.add(origin, result)
            elif result:
                added[f"{event_name(event)}s"] += 1
            else:
                known += 1
        report(added.total() + known)
    outlet.rebuild()
    outlet.wait_for_graph()
    return {"added": dict(sorted(added.items())), "already_known": known, "rejected": rejections.count}
