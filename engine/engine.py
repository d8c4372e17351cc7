"""The engine: events in, scores out. Serving, training and backtests all run this class."""

from dataclasses import dataclass

import numpy as np

from ..behavior.habits import Habits
from ..core.rows import PAYMENT, blank_foreign_amounts
from ..core.scorer import GROUPS, Scorer
from ..core.tables import NONE, Array
from ..fusion.defaults import CONFIRMED
from ..fusion.fusion import Fuser
from ..gnn.scorer import GnnScorer
from ..graph.features import GraphFeatures
from .model import Model

_CURRENCY_NUMBERS = 1000


@dataclass(frozen=True)
class Scores:
    payments: Array
    signals: Array
    contributions: Array
    components: Array  # by group; NaN where a group had no signal
    log_odds: Array
    actions: Array


class Engine:
    def __init__(self, model: Model) -> None:
        self.model = model
        graph = GraphFeatures()
        self.index = graph.index
        self.gnn = GnnScorer(self.index, model.networks) if model.networks else None
        self.scorers: list[Scorer] = [Habits(), graph, *([self.gnn] if self.gnn else [])]
        self.signals = [signal for scorer in self.scorers for signal in scorer.signals]
        self.columns = {signal.code: column for column, signal in enumerate(self.signals)}
        self.fuser = Fuser(model.fusion, self.signals)
        groups = [scorer.group for scorer in self.scorers for _ in scorer.signals]
        self._in_group = np.array(groups)[:, None] == np.array(GROUPS)
        self._confirmed = [self.columns[curve.code] for curve in CONFIRMED]
        self._currencies = np.zeros(_CURRENCY_NUMBERS, np.int64)

    def step(self, rows: Array, score_mask: Array) -> Scores:
        """Takes the events in, and scores the masked payments, each as of its own arrival."""
        self.apply(rows)
        return self.score(self.find_or_stage(rows[score_mask]))

    def find_or_stage(self, rows: Array) -> Array:
        """Payments' numbers. One that the state lacks is staged: a dry run, or history that awaits its rebuild."""
        payments = self.index.payment_numbers(rows["key"])
        if (absent := payments == NONE).any():
            payments[absent] = self.stage(rows[absent])
        return payments

    def apply(self, rows: Array) -> None:
        rows = rows.copy()
        blank_foreign_amounts(rows, self._currencies, True)
        for scorer in self.scorers:
            scorer.apply(rows)

    def stage(self, rows: Array) -> Array:
        """Numbers under which these payments can be scored, until the next events, without being counted."""
        rows = rows.copy()
        rows["kind"] = PAYMENT
        blank_foreign_amounts(rows, self._currencies, False)
        for scorer in self.scorers:
            scorer.stage(rows)
        return self.index.payment_count + np.arange(len(rows), dtype=np.int32)

    def measure(self, payments: Array) -> Array:
        return np.hstack([scorer.measure(payments) for scorer in self.scorers])

    def score(self, payments: Array) -> Scores:
        signals = self.measure(payments)
        contributions = self.fuser.contributions(signals)
        components = contributions @ self._in_group
        log_odds = self.fuser.bias + components.sum(axis=1)
        components[:, ~self._in_group.any(axis=0)] = np.nan
        actions = self.model.thresholds.actions(log_odds, (signals[:, self._confirmed] == 1).any(axis=1))
        return Scores(payments, signals, contributions, components, log_odds, actions)
