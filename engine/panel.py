"""The scorers of one kind of event, with the fusion that turns their signals into log-odds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..core.scorer import GROUPS, Grounds, Scorer
from ..core.tables import Array
from ..fusion.fusion import Fuser, Fusion
from ..fusion.reasons import Wording


@dataclass(frozen=True)
class Scores:
    panel: Panel
    numbers: Array
    signals: Array
    contributions: Array
    components: Array  # by group; NaN where a group had no signal
    log_odds: Array


class Panel:
    def __init__(self, kind: int, scorers: Sequence[Scorer], fusion: Fusion) -> None:
        self.kind, self.scorers, self.fusion = kind, scorers, fusion
        self.signals = [signal for scorer in scorers for signal in scorer.signals]
        self.columns = {signal.code: column for column, signal in enumerate(self.signals)}
        self.fuser = Fuser(fusion, self.signals)
        self.wording = Wording(self.signals, self.fuser.background)
        groups = [scorer.group for scorer in scorers for _ in scorer.signals]
        self.in_group = (np.array(groups)[:, None] == np.array(GROUPS)).astype(float)

    def measure(self, numbers: Array) -> Array:
        return np.hstack([scorer.measure(numbers) for scorer in self.scorers])

    def score(self, numbers: Array) -> Scores:
        return self.fuse(numbers, self.measure(numbers))

    def fuse(self, numbers: Array, signals: Array) -> Scores:
        contributions = self.fuser.contributions(signals)
        components = contributions @ self.in_group
        log_odds = self.fuser.bias + components.sum(axis=1)
        components[(signals == signals) @ self.in_group == 0] = np.nan
        return Scores(self, numbers, signals, contributions, components, log_odds)

    def grounds(self, number: int) -> dict[str, Grounds]:
        return {code: grounds for scorer in self.scorers for code, grounds in scorer.grounds(number).items()}
