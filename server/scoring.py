"""Sends files through a running service, as a switch would."""

import itertools
from collections.abc import Iterable, Iterator

from ..core.decision import Decision
from ..core.errors import RingfenceError
from ..core.events import Event, Payment
from ..sources.folder import Origin, Rejections
from .client import Client
from .importing import in_parts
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
    """Payments are scored, and whatever lies between them is ingested. A dry run sends payments only."""
    events = (item for item in events if isinstance(item[1], Payment) or not dry_run)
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
