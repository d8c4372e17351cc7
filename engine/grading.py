"""The engine's part of a policy: weights, thresholds, and the rules' conditions on signals."""

from typing import NamedTuple

import msgspec
import numpy as np
from scipy.special import expit

from ..core.decision import ACTIONS
from ..core.events import SUBJECTS
from ..core.rows import SUBJECT_OF_KIND, word_code
from ..core.tables import Array
from ..fusion.budget import Thresholds
from ..fusion.policy import Budget, Policy
from ..fusion.rules import Bounds
from .panel import Panel, Scores

_REVIEW, _BLOCK = ACTIONS.index("review"), ACTIONS.index("block")


class Grades(NamedTuple):
    contributions: Array  # weighted, as are the next two
    components: Array
    log_odds: Array
    levels: Array  # the score's own action, as a place in ACTIONS
    matched: Array  # [event, rule]
    flagged: Array  # by the score or by a rule


def _interval(bounds: Bounds) -> tuple[float, float]:
    """Closed, and in the signals' own precision."""
    limits = {name: np.float32(limit) for name, limit in bounds.items()}
    lows = limits.get("at_least", -np.inf), np.nextafter(limits.get("above", -np.inf), np.inf)
    highs = limits.get("at_most", np.inf), np.nextafter(limits.get("below", np.inf), -np.inf)
    return float(max(lows)), float(min(highs))


class Grader:
    def __init__(self, panel: Panel, policy: Policy) -> None:
        self.panel, self._policy, tests = panel, policy, policy.tests
        self._weights = np.array(msgspec.structs.astuple(policy.weights))
        self._signal_weights = panel.in_group @ self._weights
        self.thresholds = self._thresholds(policy.budget, None)
        self.channel_thresholds = {
            name: self._thresholds(channel.budget, word_code(name))
            for name, channel in policy.channel.items()
            if channel.budget
        }
        self._limits = np.array(self.thresholds.as_row())
        self._channel_limits = [(word_code(name), own.as_row()) for name, own in self.channel_thresholds.items()]

        # After the signals come the score, the probability, and what this model lacks.
        columns = panel.columns | {"score": -3, "probability": -2}
        # A part that was trained `--without` leads to no built-in rule either.
        counted = {curve.code for curve in panel.fusion.curves}
        conditions = [
            (place, columns.get(code, -1) if place < len(policy.rule) or code in counted else -1, *_interval(bounds))
            for place, test in enumerate(tests)
            for code, bounds in test.of_signals.items()
        ]
        places, self._columns, self._lows, self._highs = np.array(conditions).reshape(-1, 4).T
        self._columns = self._columns.astype(int)
        self.tested_signals = self._columns[self._columns >= 0].tolist()
        self._of_rule = places[:, None] == np.arange(len(tests))
        self.flagging = np.array([test.rule.action != "allow" for test in tests], bool)
        kind = SUBJECTS[SUBJECT_OF_KIND[panel.kind]]
        self._fit_any = np.array([test.kind is kind and not test.of_fields for test in tests], bool)

    def grade(self, scores: Scores, channels: Array | None = None, fits: Array | None = None) -> Grades:
        """`fits` says for each event and rule whether the fields fit. Without it, rules on fields never match."""
        components = scores.components * self._weights
        known = np.where(components == components, components, 0)
        log_odds, limits = self.panel.fuser.bias + known.sum(axis=1), self._limits
        for code, own in self._channel_limits if channels is not None else ():
            limits = np.where((channels == code)[:, None], own, limits)
        levels = (log_odds[:, None] > limits[..., :2]).sum(axis=1)
        # Threat intelligence never tips a payment into a block.
        certain = log_odds - known[:, -1] > limits[..., 2]
        levels[certain] = _BLOCK if self._policy.model_may_block else _REVIEW

        values = np.full((len(log_odds), scores.signals.shape[1] + 3), np.nan, np.float32)
        values[:, :-3], values[:, -3] = scores.signals, 100 * expit(log_odds)
        if self.panel.fusion.calibrated:
            values[:, -2] = expit(scores.log_odds)
        tested = values[:, self._columns]
        failed = ~((tested >= self._lows) & (tested <= self._highs)) @ self._of_rule
        matched = ~failed & (self._fit_any if fits is None else fits)
        flagged = (levels > 0) | (matched @ self.flagging)
        return Grades(scores.contributions * self._signal_weights, components, log_odds, levels, matched, flagged)

    def _thresholds(self, budget: Budget, channel: int | None) -> Thresholds:
        fusion = self.panel.fusion
        if fusion.traffic is None:
            return fusion.thresholds
        found = fusion.traffic.thresholds(self.panel.fuser.bias, budget, self._policy.weights, channel)
        likely = fusion.calibrated and budget.step_up_likely_fraud
        return msgspec.structs.replace(found, step_up=min(found.step_up, 0.0)) if likely else found
