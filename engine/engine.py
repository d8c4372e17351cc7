"""The engine: events in, scores out. Serving, training and backtests all run this class."""

from collections.abc import Sequence
from contextlib import nullcontext

import numpy as np

from ..behavior.dual import BehaviorScore, CarriedRisk
from ..behavior.encoder import Encoder
from ..behavior.habits import Habits
from ..behavior.logins import Logins
from ..behavior.sequence import SequenceScorer
from ..behavior.staff import StaffHabits
from ..behavior.staff_networks import StaffNetworks
from ..core.rows import (
    CURRENCY_NUMBERS,
    PAYMENT,
    RESCORE,
    SESSION,
    STAFF,
    blank_foreign_amounts,
    events_at,
    heads,
    in_stretches,
)
from ..core.scorer import Scorer
from ..core.tables import NONE, Array, Numbering
from ..fusion.defaults import LOGINS
from ..gnn.scorer import GnnScorer
from ..graph.access import Accesses
from ..graph.features import GraphFeatures
from ..graph.logins import LoginLinks
from ..graph.omitting import omitting
from ..intel.matching import Threats
from .model import Model
from .panel import Panel, Scores


def scored_kinds(own_rows: Array) -> Array:
    return np.where(own_rows["kind"] == RESCORE, own_rows["flag"], own_rows["kind"])


class Engine:
    def __init__(self, model: Model) -> None:
        self.model, behavior = model, model.behavior
        graph, self.habits, logins, self.staff_habits = GraphFeatures(), Habits(), Logins(behavior), StaffHabits()
        self.index = index = graph.index
        self.gnn = GnnScorer(index, model.networks) if model.networks else None
        self.threats, accesses = Threats(index, logins), Accesses(index)

        self.logins = Panel(SESSION, [logins, LoginLinks(index), self.threats.of_logins], LOGINS)
        self.staff = Panel(
            STAFF, [self.staff_habits, accesses, StaffNetworks(self.staff_habits, behavior.networks)], model.staff
        )
        scorers: list[Scorer] = [self.habits, BehaviorScore(self.habits, logins, behavior), graph]
        scorers += [CarriedRisk(logins, self._login_log_odds), accesses.of_payments, self.threats]
        scorers += [self.gnn] if self.gnn else []
        if encoding := behavior.learned.encoding:
            scorers.append(SequenceScorer(self.habits, Encoder(encoding), behavior.sequence_networks))
        self.payments = Panel(PAYMENT, scorers, model.fusion)
        self.panels = {panel.kind: panel for panel in (self.payments, self.logins, self.staff)}

        # The others read the index and the log-ins, so those take each event first.
        self._takers = list(
            dict.fromkeys([graph, logins, *(s for panel in self.panels.values() for s in panel.scorers)])
        )
        self._numberings = {SESSION: Numbering(), STAFF: Numbering()}
        self._currencies = np.zeros(CURRENCY_NUMBERS, np.int64)

    def step(self, rows: Array, score_mask: Array) -> dict[int, Scores]:
        """Takes the events in, and scores the masked ones, each as of its own arrival. The result is by their kind."""
        self.apply(rows)
        return self.judge(events_at(rows, score_mask))

    def apply(self, rows: Array) -> None:
        for stretch in in_stretches(rows):
            self._take(stretch, keep=True)
            for kind, numbering in self._numberings.items():
                if len(keys := stretch["key"][stretch["kind"] == kind]):
                    numbering.add(keys)

    def judge(self, rows: Array) -> dict[int, Scores]:
        """An event that the state lacks is scored as if it came next: a dry run, or history that awaits its rebuild."""
        places = heads(rows)
        keys, kinds, numbers = rows["key"][places], scored_kinds(rows[places]), np.zeros(len(places), np.int32)
        masks = {kind: kinds == kind for kind in set(kinds.tolist())}
        for kind, own in masks.items():
            numbers[own] = (
                self.index.payment_numbers(keys[own]) if kind == PAYMENT else self._numberings[kind].find(keys[own])
            )
        if (absent := numbers == NONE).any():
            staged = events_at(rows, absent)
            staged["kind"][heads(staged)] = kinds[absent]
            self._take(staged, keep=False)
            for kind, own in masks.items():
                numbers[own & absent] = self.count(kind) + np.arange((own & absent).sum())
        return {kind: self.panels[kind].score(numbers[own]) for kind, own in masks.items()}

    def signals_without(self, number: int, payments: Sequence[int], links: Sequence[int]) -> Array:
        """A payment's signals, had these earlier payments and links not been in the graph."""
        with (
            omitting(self.index.graph, number, payments, links) as sides,
            self.gnn.remembering(sides) if self.gnn else nullcontext(),
        ):
            return self.payments.measure(np.array([number], np.int32))

    def count(self, kind: int) -> int:
        return self.index.payment_count if kind == PAYMENT else len(self._numberings[kind])

    def _take(self, rows: Array, *, keep: bool) -> None:
        blank_foreign_amounts(rows := rows.copy(), self._currencies, keep)
        for scorer in self._takers:
            scorer.take(rows, keep=keep)

    def _login_log_odds(self, numbers: Array) -> Array:
        """But for threats, which a payment meets anew."""
        return self.logins.fuser.bias + np.nansum(self.logins.score(numbers).components[:, :2], axis=1)
