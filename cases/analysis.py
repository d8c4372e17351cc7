"""Second opinions on one score: LIME, the smallest change that would have been allowed, and the surrogate tree."""

import math
from functools import lru_cache

import numpy as np
from scipy.special import expit

from ..core.decision import Change, Counterfactual, LocalView, Plot, Reason, SurrogateView
from ..core.home import Home
from ..core.rows import PAYMENT, ROW
from ..core.tables import Array
from ..engine.engine import Engine
from ..engine.grading import Grader, Grades
from ..engine.host import Asked
from ..engine.model import load_model
from ..engine.policies import parsed
from ..fusion.reasons import describe

_LIME_SAMPLES, _LIME_SHOWN, _LIME_WIDTH = 2_000, 10, 0.5
MOST_CHANGES = 20
_SIGNALS_TRIED, _VALUES_TRIED = 30, (0.02, 0.25, 0.5, 0.75, 0.98)
_STEPS_BACK = 24
_PER_RULE = 100  # in log-odds: no change of score makes up for a rule that still holds


class _Neighbourhood:
    """Events that differ from one only in some signals."""

    def __init__(self, grader: Grader, signals: Array, channel: int, fits: Array) -> None:
        self.grader, self.panel, self.signals, self._channel, self._fits = grader, grader.panel, signals, channel, fits
        self.background = self.panel.fuser.background

    def grade(self, signals: Array) -> Grades:
        return self.grader.grade(
            self.panel.fuse(np.zeros(0), signals), np.full(len(signals), self._channel), self._fits
        )

    def lime(self) -> LocalView:
        """Ribeiro et al. 2016: some signals are swapped for an ordinary event's, and a line is fitted to the scores."""
        random, count = np.random.default_rng(0), len(self.signals)
        kept = random.random((_LIME_SAMPLES, count)) < random.uniform(0.3, 1, (_LIME_SAMPLES, 1))
        others = self.background[random.integers(len(self.background), size=_LIME_SAMPLES)]
        log_odds = self.grade(np.where(kept, self.signals, others)).log_odds
        nearness = np.exp(-(((1 - kept.mean(axis=1)) / _LIME_WIDTH) ** 2))
        inputs, targets = (values - np.average(values, 0, nearness) for values in (kept, log_odds))
        weights = np.linalg.solve((inputs.T * nearness) @ inputs + np.eye(count), inputs.T @ (nearness * targets))
        fit = 1 - (nearness @ (targets - inputs @ weights) ** 2 + 1e-12) / (nearness @ targets**2 + 1e-9)
        top = self.panel.wording.top(self.signals[None], weights.round(3)[None], np.abs(weights)[None], _LIME_SHOWN)
        return LocalView(top[0], float(fit))

    def counterfactual(self) -> Counterfactual | None:
        """A greedy search: few signals, each moved as little as will do, and only to values that really occur."""
        changed = self.signals.copy()
        for _ in range(MOST_CHANGES):
            if not (grades := self.grade(changed[None])).flagged[0]:
                break
            columns = {*np.argsort(-grades.contributions[0])[:_SIGNALS_TRIED].tolist(), *self.grader.tested_signals}
            trials = np.vstack([changed, *(self._with(changed, at, self._ordinary(at)) for at in sorted(columns))])
            tried = self.grade(trials)
            changed = trials[np.argmin(tried.log_odds + _PER_RULE * (tried.matched & self.grader.flagging).sum(axis=1))]
        if self.grade(changed[None]).flagged[0]:
            return None
        for column in self._differences(changed):
            trials = self._with(changed, column, self._way_back(column, changed[column]))
            changed = trials[np.argmin(self.grade(trials).flagged)]
        changes = [
            Change(signal.code, describe(signal, float(self.signals[at])), describe(signal, float(changed[at])))
            for at in self._differences(changed)
            for signal in [self.panel.signals[at]]
        ]
        return Counterfactual(changes, float(100 * expit(self.grade(changed[None]).log_odds[0])))

    def _differences(self, changed: Array) -> list[int]:
        return np.flatnonzero(~np.isclose(changed, self.signals, 0, 0, equal_nan=True)).tolist()

    def _known(self, column: int) -> Array:
        return np.sort(self.background[:, column][~np.isnan(self.background[:, column])])

    def _ordinary(self, column: int) -> Array:
        known = self._known(column)
        values = np.unique(known[(np.array(_VALUES_TRIED) * len(known)).astype(int)]) if len(known) else known
        return self._unlike_own(column, np.append(values, [math.nan] * (len(known) < 0.5 * len(self.background))))

    def _way_back(self, column: int, value: float) -> Array:
        """From the event's own value to this one."""
        own, known = self.signals[column], np.unique(self._known(column))
        between = known[(known - own) * (known - value) < 0][:: 1 if own < value else -1]
        return np.array([own, *self._unlike_own(column, between[:: len(between) // _STEPS_BACK + 1]), value])

    def _unlike_own(self, column: int, values: Array) -> Array:
        """A change too small to show in the words would tell a reader nothing."""
        signal = self.panel.signals[column]
        own = describe(signal, float(self.signals[column]))
        return values[np.array([describe(signal, value) != own for value in values.tolist()], bool)]

    @staticmethod
    def _with(signals: Array, column: int, values: Array) -> Array:
        trials = np.tile(signals, (len(values), 1))
        trials[:, column] = values
        return trials


class Analyst:
    """It needs models but no history. The service runs it as an actor of its own, so that no payment waits for it."""

    def __init__(self, home: Home) -> None:
        self._engine = lru_cache(maxsize=4)(lambda version: Engine(load_model(home, version)))
        self._grader = lru_cache(maxsize=8)(
            lambda version, kind, policy: Grader(self._engine(version).panels[kind], parsed(policy))
        )

    def analyse(
        self, version: str, policy: str, asked: Asked, signals: Array
    ) -> tuple[LocalView, Counterfactual | None, SurrogateView | None]:
        row = np.frombuffer(asked.rows, ROW)[0]
        grader = self._grader(version, int(row["kind"]), policy)
        # What a rule decides by the fields alone, no signal can change.
        fits = np.frombuffer(asked.fits, bool) & [bool(test.of_signals) for test in parsed(policy).tests]
        around, panel = _Neighbourhood(grader, signals, row["channel"], fits.astype(bool)), grader.panel
        surrogate = self._engine(version).model.surrogate if row["kind"] == PAYMENT else None
        by_code, values = {s.code: s for s in panel.signals}, dict(zip(panel.columns, signals.tolist(), strict=True))
        return around.lime(), around.counterfactual(), surrogate and surrogate.view(by_code, values)

    def plot(self, bias: float, contributions: list[Reason]) -> list[Plot]:
        from .plots import shap_plots

        return shap_plots(bias, contributions)
