"""Streams files into a home as history."""

import itertools
import secrets
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec

from ..core import clock
from ..core.cards import CardHasher
from ..core.errors import RingfenceError
from ..core.events import Event, kind_name
from ..core.home import Home
from ..core.intake import Intake
from ..core.progress import say, throttled
from ..core.rates import Rates
from ..engine.imports import recorded_import
from ..sources.folder import EventReader, Rejections, data_files
from ..sources.mapping import Mapping
from ..sources.ordering import Placed
from .outlet import Outlet

_EVENTS_PER_CALL = 2_000


def read_whole(reader: EventReader, paths: Iterable[Path], *, keep_rates: bool) -> tuple[Iterator[Placed], int]:
    """The events, once every file has been read to its end, and how many of its rates the home has gained."""
    events = reader.in_time_order(paths)
    first = list(itertools.islice(events, 1))
    return itertools.chain(first, events), reader.intake.rates.save() if keep_rates else 0


def _summary(kinds: Counter[type[Event]], rates: int, known: int, rejections: Rejections) -> dict[str, Any]:
    added = {f"{kind_name(kind)}s": count for kind, count in kinds.items()} | ({"rates": rates} if rates else {})
    return {"added": dict(sorted(added.items())), "already_known": known, "rejected": rejections.count}


def try_files(home: Home, paths: Iterable[Path], source: str, mapping: Mapping, label_delay: int) -> dict[str, Any]:
    """What an import into an empty home would add, with the first event of each kind. Nothing is stored."""
    intake = Intake(CardHasher(secrets.token_bytes()), source=source, rates=Rates.of(home))
    rejections, kinds, keys, known = Rejections(say), Counter[type[Event]](), set[str](), 0
    for origin, event in EventReader(intake, rejections, mapping, label_delay, say).in_file_order(paths):
        if not kinds[type(event)]:
            fields = msgspec.to_builtins(event) | {"time": clock.to_iso(event.time)}
            say(f"{origin.file}, line {origin.line}: {msgspec.json.encode(fields).decode()}")
        if (key := event.key()) in keys:
            known += 1
        else:
            keys.add(key)
            kinds[type(event)] += 1
    return _summary(kinds, 0, known, rejections)


def import_files(
    home: Home,
    outlet: Outlet,
    paths: Sequence[Path],
    source: str,
    mapping: Mapping | None = None,
    label_delay: int = 7 * clock.DAY,
) -> dict[str, Any]:
    """Every file is read to its end before anything is stored."""
    files, rejections, kinds, known = data_files(paths), Rejections(say), Counter[type[Event]](), 0
    reader = EventReader(Intake.for_home(home, source=source), rejections, mapping or Mapping(), label_delay, say)
    events, rates = read_whole(reader, paths, keep_rates=True)
    report = throttled(lambda count: say(f"Journaled {count:,} events"))
    with recorded_import(home, files):
        for part in itertools.batched(events, _EVENTS_PER_CALL, strict=False):
            results = outlet.add([event for _, event in part], history=True)
            for (origin, event), result in zip(part, results, strict=True):
                if isinstance(result, RingfenceError):
                    rejections.add(origin, result)
                elif result:
                    kinds[type(event)] += 1
                else:
                    known += 1
            report(kinds.total() + known)
    outlet.rebuild()
    outlet.wait_for_graph()
    return _summary(kinds, rates, known, rejections)
