"""Watches an engine's payments for drift, missing fields and new clusters. The service and the benchmark both run it.

It goes by event time and keeps nothing that the payments do not give again, so a restart or a replay finds the same.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import islice
from typing import NamedTuple

import msgspec
import numpy as np

from ..core.clock import DAY, HOUR
from ..core.events import Payment
from ..core.fields import parse_time
from ..core.monitoring import Finding
from ..core.tables import Array
from . import drift, surges
from .drift import BINS, RECENT_DAYS, WEEK, Shape
from .engine import Engine
from .traits import traits_of

SLOT = 3 * HOUR
PER_DAY = DAY // SLOT
DAYS = 38  # so that what is usual holds a pay day
SAMPLED = 200  # of each slot's payments: these alone are scored
_COUNTED_AT_ONCE = 20_000
_FEWEST_SAMPLED = 100
_MOST_CLUSTERS, _MOST_TRIED, _MOST_MEMBERS, _EXAMPLES, _NAMED = 3, 300, 100_000, 5, 5
_FOR_THE_CLOCK = 21
# Ages grow by themselves, and one cluster or one run of salaries gives all its payments the same values.
_UNWATCHED = ("cluster", "hour")
_RISKY_SHARE, _RISKY_FACTOR = 0.05, 3
_FIELDS = ("payer", "currency", "type", "channel", "customer", "card", "device", "ip", "country", "latitude")
_FIELDS += ("category", "message")

Lookup = Callable[[Iterable[int]], Mapping[int, Payment]]


def lots(seqs: Array) -> Array:
    """From 0 to 1, evenly spread, and the same each time. The lowest make a sample."""
    mixed = seqs.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    return ((mixed ^ (mixed >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)) / 2.0**64


def event_clock(times: Array) -> int:
    """By the last few arrivals, so that one wrong date does not move it."""
    return int(np.quantile(times[-_FOR_THE_CLOCK:], 0.8, method="higher"))


class _Seen(NamedTuple):
    time: int
    log_odds: float
    bins: Array
    shape: Shape | None


class _Slot:
    def __init__(self) -> None:
        self.payments, self.risky, self.rule_counts = 0, 0.0, np.zeros((), np.int32)
        self.chosen, self.seen = np.zeros(0, np.int32), dict[int, _Seen]()
        self.histograms: Array = 0
        self.bands: Array = 0
        self.shapes = Counter[Shape]()


class Monitor:
    def __init__(self, engine: Engine, lookup: Lookup) -> None:
        self._engine, self._lookup, signals = engine, lookup, engine.payments.signals
        self._columns = [
            at for at, own in enumerate(signals) if own.unit != "duration" and not own.code.startswith(_UNWATCHED)
        ]
        self._codes = [*(signals[column].code for column in self._columns), "score"]
        self._is_log = np.array([*(signals[column].unit in ("log_odds", "odds") for column in self._columns), True])
        self._usual_bands, trained = drift.usual_bands(engine.model), engine.model.card.get("last_payment")
        usual = drift.usual_log_odds(engine.model)
        self._risky_from = np.inf if usual is None else np.quantile(usual, 1 - _RISKY_SHARE)
        self._trained_slot = parse_time("card", trained) // SLOT if trained else 0
        self._slots, self._unscored, self._shapes = dict[int, _Slot](), set[int](), dict[Shape, Shape]()
        self._counted, self._unit, self._looked = 0, 0.0, 0
        self._clusters: dict[str, int] = {}
        self.findings: list[Finding] = []
        self.days_known, self.input_drift = 0, dict[str, float]()
        self.score_drift: float | None = None

    @property
    def now(self) -> int:
        return event_clock(self._engine.index.payments["time"][: self._counted])

    @property
    def backlog(self) -> int:
        return self._engine.index.payment_count - self._counted

    def step(self) -> bool:
        """Does a bounded piece of work, or returns False: then it has looked at all but the slot that is still open."""
        if self.backlog:
            self._count()
        elif self._unscored:
            self._score(self._slots[self._unscored.pop()])
        elif self._counted and (closed := self._next_closed()):
            self._look(closed, (closed + 1) * SLOT)
            self._looked = closed
        else:
            return False
        return True

    def look(self) -> list[Finding]:
        """The last week's findings, the latest first. Those that still hold are active."""
        while self.step():
            pass
        if self._counted:
            self._look(self.now // SLOT, self.now)
        return self.findings

    def _next_closed(self) -> int | None:
        current = self.now // SLOT
        return min(
            (at for at in self._slots if max(self._looked, current - WEEK * PER_DAY) < at < current), default=None
        )

    def _count(self) -> None:
        payments = self._engine.index.payments
        if not self._unit:
            amounts = payments["amount"][:_COUNTED_AT_ONCE]
            self._unit = 10.0 ** round(np.log10(np.median(amounts[amounts > 0]) if (amounts > 0).any() else 100))
            slots = payments["time"] // SLOT
            self._counted = int(np.argmax(slots >= np.unique(slots)[-DAYS * PER_DAY :][0]))
        numbers = np.arange(self._counted, min(self._counted + _COUNTED_AT_ONCE, len(payments)), dtype=np.int32)
        traits, slots = self._traits(numbers)[1], payments["time"][numbers] // SLOT
        for at in np.unique(slots).tolist():
            slot, own = self._slots.setdefault(at, _Slot()), slots == at
            slot.payments, slot.rule_counts = (
                slot.payments + int(own.sum()),
                slot.rule_counts + surges.count_rules(traits[own]),
            )
            drawn = np.concatenate([slot.chosen, numbers[own]])
            slot.chosen = drawn[np.argsort(lots(payments["seq"][drawn]))[:SAMPLED]]
            self._unscored.add(at)
        for at in sorted(self._slots)[: -DAYS * PER_DAY]:
            del self._slots[at]
            self._unscored.discard(at)
        self._counted += len(numbers)

    def _traits(self, numbers: Array) -> tuple[list[str], Array]:
        traits = traits_of(self._engine, numbers, self._unit)
        return list(traits), np.column_stack(list(traits.values()))

    def _score(self, slot: _Slot) -> None:
        if len(new := slot.chosen[~np.isin(slot.chosen, list(slot.seen))]):
            scores, rows = self._engine.payments.score(new), self._engine.index.payments[new]
            bins = drift.bins_of(np.column_stack([scores.signals[:, self._columns], scores.log_odds]), self._is_log)
            events = self._lookup(seqs := rows["seq"].tolist())
            shapes = [self._shape(events[seq]) if seq in events else None for seq in seqs]
            slot.seen |= zip(
                new.tolist(), map(_Seen, rows["time"].tolist(), scores.log_odds, bins, shapes, strict=True), strict=True
            )
        slot.seen = {number: slot.seen[number] for number in slot.chosen.tolist()}
        seen, weight, width = slot.seen.values(), slot.payments / len(slot.seen), len(self._codes)
        cells = np.array([own.bins for own in seen]) + BINS * np.arange(width)
        slot.histograms = (weight * np.bincount(cells.ravel(), minlength=BINS * width)).astype(np.float32)
        slot.bands = weight * drift.bands_of(log_odds := np.array([own.log_odds for own in seen]))
        slot.risky = weight * (log_odds > self._risky_from).sum()
        slot.shapes = Counter(own.shape for own in seen if own.shape)

    def _shape(self, payment: Payment) -> Shape:
        fields = [name for name in _FIELDS if getattr(payment, name) is not None]
        fields += ["payee or merchant"] * bool(payment.payee or payment.merchant)
        group = " ".join(filter(None, (payment.channel, payment.type, "payments"))).lower()
        shape = Shape(group, frozenset([*fields, *payment.attributes]))
        return self._shapes.setdefault(shape, shape)

    def _look(self, current: int, time: int) -> None:
        """A day is any 24 hours back from here that have payments, so a pause in the traffic loses nothing."""
        by_day: dict[int, list[int]] = {}
        for at in sorted(self._slots, reverse=True):
            if at <= current:
                by_day.setdefault((current - at) // PER_DAY, []).append(at)
        if 0 not in by_day:
            return
        days = [[self._slots[at] for at in day] for day in by_day.values()]
        shapes = [
            own.shape for own in sorted((s for slot in days[0] for s in slot.seen.values()), key=_time) if own.shape
        ]
        earlier = Counter[Shape]()
        for slot in (slot for day in days[1:] for slot in day):
            earlier.update(slot.shapes)
        found = [*drift.missing_fields(shapes, earlier), *self._slow_drift(current)]
        self.days_known, self.input_drift = len(days), {}
        if len(days) >= drift.FEWEST_DAYS:
            found += [*self._sudden_drift(days), *islice(self._new_clusters(days, current), _MOST_CLUSTERS)]
        self.findings = noted(self.findings, found, time)

    def _slow_drift(self, current: int) -> Iterator[Finding]:
        first = max(current - WEEK * PER_DAY, self._trained_slot)
        week, self.score_drift = [slot for at, slot in self._slots.items() if first < at <= current], None
        if self._usual_bands is not None and sum(len(slot.seen) for slot in week) >= drift.FEWEST_FOR_DRIFT:
            self.score_drift = float(drift.stability_index(self._usual_bands, sum(slot.bands for slot in week)))
            # The index moves with the harmless bulk, as accounts gather history. Decisions hang on the tail.
            share = sum(slot.risky for slot in week) / sum(slot.payments for slot in week)
            if first > self._trained_slot and not 1 / _RISKY_FACTOR < share / _RISKY_SHARE < _RISKY_FACTOR:
                text = (
                    f"{share:.1%} of the last week's payments score as the riskiest {_RISKY_SHARE:.0%} did at training"
                )
                yield Finding(kind="score_drift", subject="since training", text=text)

    def _sudden_drift(self, days: list[list[_Slot]]) -> Iterator[Finding]:
        full = [day for day in days if sum(len(slot.seen) for slot in day) >= _FEWEST_SAMPLED]
        if len(full) < drift.FEWEST_DAYS or full[0] is not days[0]:
            return
        histograms = np.array([sum(slot.histograms for slot in day) for day in full]).reshape(len(full), -1, BINS)
        indexes, limits = drift.shifts(histograms)
        order = np.argsort(-indexes[:-1] / limits[:-1])
        self.input_drift = {self._codes[at]: float(indexes[at]) for at in order[:_NAMED]}
        if moved := [at for at in order if indexes[at] > limits[at]]:
            named = ", ".join(f"{self._codes[at]} (index {indexes[at]:.2f})" for at in moved[:_NAMED])
            text = f"{len(moved)} of the model's inputs shifted in the last day: {named}"
            yield Finding(kind="input_drift", subject="inputs", text=text)
        if indexes[-1] > limits[-1]:
            text = f"Scores shifted in the last day (index {indexes[-1]:.2f})"
            yield Finding(kind="score_drift", subject="last day", text=text)

    def _new_clusters(self, days: list[list[_Slot]], current: int) -> Iterator[Finding]:
        counts = np.array([sum(slot.rule_counts for slot in day) for day in days])
        by_span = {span: surges.surge_of(counts, span) for span in surges.LEAST_SURPRISE}
        # A cluster keeps its description for as long as that holds.
        known, tried = [self._clusters[own.subject] for own in self.findings if own.kind == "cluster"], []
        for span, surge in by_span.items():
            strange = np.flatnonzero((surprise := surge.surprise()) > surges.LEAST_SURPRISE[span])
            strange = strange[np.lexsort((-surprise[strange], ~np.isin(strange, known)))]
            tried += [(span, rule) for rule in strange[:_MOST_TRIED].tolist()]
        if not tried:
            return
        payments = self._engine.index.payments[: self._counted]
        ages = (current - payments["time"] // SLOT) // PER_DAY
        numbers = np.flatnonzero((ages >= 0) & (ages < RECENT_DAYS))[-_MOST_MEMBERS:].astype(np.int32)
        (words, traits), told, ages = self._traits(numbers), np.zeros(len(numbers), bool), ages[numbers]
        for span, rule in sorted(tried, key=lambda pair: pair[1] not in known):
            surge, parts = by_span[span], surges.rules(len(words))[rule]
            members = (alike := traits[:, parts].all(axis=1)) & (ages < span)
            # What another cluster has explained surprises no more.
            if surge.surprise(rule, 1 - told[members].sum() / max(members.sum(), 1)) > surges.LEAST_SURPRISE[span]:
                told |= alike
                self._clusters[subject := "; ".join(words[part] for part in dict.fromkeys(parts.tolist()))] = rule
                ids = [own.id for own in self._lookup(payments["seq"][numbers[members][-_EXAMPLES:]].tolist()).values()]
                text = f"{surge.counts[rule]:,} payments in {'a day' if span == 1 else f'{span} days'}, "
                text += f"against at most {surge.most[rule]:,} before: {subject}"
                yield Finding(kind="cluster", subject=subject, text=text, examples=ids)


def _time(seen: _Seen) -> int:
    return seen.time


def noted(findings: list[Finding], found: Iterable[Finding], time: int) -> list[Finding]:
    """Adds what holds at this time, and forgets what has not held for a week."""
    replace = msgspec.structs.replace
    known = {(old.kind, old.subject): replace(old, active=False) for old in findings if time - old.until < WEEK * DAY}
    for new in found:
        old = known.get(key := (new.kind, new.subject))
        known[key] = replace(new, since=old.since if old else time, until=time)
    return sorted(known.values(), key=lambda finding: (not finding.active, -finding.until))
