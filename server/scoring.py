"""Sends files through a running service, as a switch would."""

import itertools
from collections.abc import Iterable, Iterator

from ..core.decision import Decision
from ..core.errors import RingfenceError
from ..core.events import Event, Outcome, Payment
from ..sources.folder import Origin, Rejections
from .client import Client
from .importing import in_parts
from .wire import event_message

_EVENTS_PER_CALL = 500


def _settlements_held_back(events: Iterable[tuple[Origin, Event]]) -> Iterator[tuple[Origin, Event]]:
    """They change no score, and one after each payment would leave every payment a call of its own."""
    for part in in_parts(events, 2 * _EVENTS_PER_CALL):
        yield from sorted(part, key=lambda item: isinstance(item[1], Outcome) and item[1].status == "settled")


def score_events(
    client: Client,
    events: Iterable[tuple[Origin, Event]],
    rejections: Rejections,
    *,
    dry_run: bool = False,
    include_subgraph: bool = False,
) -> Iterator[Decision]:
    """Payments are scored, and whatever lies between them is ingested. A dry run sends payments only."""
    events = (item for item in _settlements_held_back(events) if isinstance(item[1], Payment) or not dry_run)
    for are_payments, run in itertools.groupby(events, lambda item: isinstance(item[1], Payment)):
        for part in in_parts(run, _EVENTS_PER_CALL):
            messages = [event_message(event) for _, event in part]
            if are_payments:
                payments = [message.payment for message in messages]
                results = client.score_batch(payments, dry_run=dry_run, include_subgraph=include_subgraph)
            else:
                results = client.ingest(messages)
            for (origin, _), result in zip(part, results, strict=True):
                if isinstance(result, RingfenceError):
                    rejections.add(origin, result)
                elif isinstance(result, Decision):
                    yield result
