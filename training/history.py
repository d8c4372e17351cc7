"""A data folder, held in memory for a backtest."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from ..core.cards import CardHasher
from ..core.events import Event, Identified, Payment, decode_event, encode_event
from ..core.intake import Intake
from ..core.progress import say
from ..core.rows import to_rows
from ..sources.folder import EventReader, Rejections


class History:
    """Events are numbered, and repeats dropped, as an import would do it."""

    def __init__(self, path: Path) -> None:
        self.rejections = Rejections(say)
        self._bodies: list[bytes] = []
        self.attributes: set[str] = set()
        # Nothing that a backtest writes holds a card, and a fixed key makes it repeatable.
        self.rows = to_rows(self._read(EventReader(Intake(CardHasher(b"backtest")), self.rejections), path))

    def payments(self, seqs: Iterable[int]) -> dict[int, Payment]:
        events = ((seq, decode_event(self._bodies[seq - 1])) for seq in seqs)
        return {seq: event for seq, event in events if isinstance(event, Payment)}

    def _read(self, reader: EventReader, path: Path) -> Iterator[tuple[int, Event]]:
        places: dict[str, int] = {}
        for origin, event in reader.in_time_order([path]):
            place = places.setdefault(event.key(), len(self._bodies))
            if place == len(self._bodies):
                self._bodies.append(encode_event(event))
                self.attributes.update(event.attributes if isinstance(event, Payment) else ())
                yield place + 1, event
            elif isinstance(event, Identified) and (conflict := event.conflict_with(decode_event(self._bodies[place]))):
                self.rejections.add(origin, conflict)
