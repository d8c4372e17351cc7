"""A data folder, held in memory for a backtest."""

import hashlib
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path

from ..core import clock
from ..core.cards import CardHasher
from ..core.events import Event, Identified, Payment, decode_event, encode_event
from ..core.intake import Intake
from ..core.progress import say
from ..core.rates import Rates
from ..core.rows import to_rows
from ..sources.folder import EventReader, Rejections
from ..sources.mapping import Mapping

_CARDS = CardHasher(b"backtest")  # a fixed key makes the scores repeatable


class History:
    """Events are numbered, and repeats dropped, as an import would do it."""

    def __init__(
        self, *paths: Path, mapping: Mapping | None = None, label_delay: int = 7 * clock.DAY, rates: Rates | None = None
    ) -> None:
        self.rejections = Rejections(say)
        self._bodies: list[bytes] = []
        self.lines: list[int] = []  # of each event, in its file
        self.attributes: set[str] = set()
        reader = EventReader(Intake(_CARDS, rates=rates), self.rejections, mapping or Mapping(), label_delay, say)
        self.rows = to_rows(self._read(reader, paths))

    def payments(self, seqs: Iterable[int]) -> dict[int, Payment]:
        """As the backtest's output may show them."""
        events = ((seq, decode_event(self._bodies[seq - 1])) for seq in seqs)
        payments = {seq: event for seq, event in events if isinstance(event, Payment)}
        for payment in payments.values():
            for field in ("id", "payer", "payee"):
                if "card_" in (getattr(payment, field) or ""):
                    setattr(payment, field, self._secret.rehash(getattr(payment, field)))
        return payments

    def shown(self, id: str) -> str:
        """An id from a file, as `payments` has it."""
        return self._secret.rehash(hashed) if "card_" in (hashed := _CARDS.scrub(id)) else id

    @cached_property
    def _secret(self) -> CardHasher:
        """Anybody could try every card number under the fixed key. This one takes the whole input to know."""
        digest = hashlib.sha256()
        for body in self._bodies:
            digest.update(body)
        return CardHasher(digest.digest())

    def _read(self, reader: EventReader, paths: Iterable[Path]) -> Iterator[tuple[int, Event]]:
        places: dict[str, int] = {}
        for origin, event in reader.in_time_order(paths):
            place = places.setdefault(event.key(), len(self._bodies))
            if place == len(self._bodies):
                self._bodies.append(encode_event(event))
                self.lines.append(origin.line)
                self.attributes.update(event.attributes if isinstance(event, Payment) else ())
                yield place + 1, event
            elif isinstance(event, Identified) and (conflict := event.conflict_with(decode_event(self._bodies[place]))):
                self.rejections.add(origin, conflict)
