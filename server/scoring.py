"""Sends files through a running service, as a switch would."""

import itertools
from collections.abc import Iterable, Iterator

from ..core.decision import Decision
from ..core.errors import RingfenceError
from ..core.events import Event
from ..sources.folder import Origin, Rejections
from .client import Client
from .wire import event_message

_EVENTS_PER_CALL = 500


def score_events(
    client: Client,
    events: Iterable[tuple[Origin, Event]],
    rejections: Rejections,
    *,
    dry_run: bool = False,
    include_subgraph: bool = False,
) -> Iterator[Decision]:
    """Payments and sessions are scored, and whatever lies between them is ingested."""
    for part in itertools.batched(events, _EVENTS_PER_CALL, strict=False):
        messages = [event_message(event) for _, event in part]
        results = client.score_events(messages, dry_run=dry_run, include_subgraph=include_subgraph)
        for (origin, _), result in zip(part, results, strict=True):
            if isinstance(result, RingfenceError):
                rejections.add(origin, result)
            elif isinstance(result, Decision):
                yield result
