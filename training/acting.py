"""What a policy would have answered to past payments."""

from collections import deque
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ..core.decision import ACTIONS
from ..core.events import ListEdit, Payment
from ..core.rows import word_code
from ..core.tables import Array
from ..engine.grading import Grader, Grades
from ..engine.panel import Panel, Scores
from ..fusion.lists import Lists
from ..fusion.policy import Policy
from ..fusion.referee import Referee

_SCORED_AT_ONCE = 8_192


def batches(numbers: Array) -> list[Array]:
    return np.array_split(numbers, len(numbers) // _SCORED_AT_ONCE + 1)


class Acts(NamedTuple):
    grades: Grades
    actions: Array  # places in ACTIONS, as if not in shadow mode
    deciders: list[str]  # the code of the list or rule that decided, if one did


class PolicyRun:
    """Takes payments in time order. Each list edit counts from its own time."""

    def __init__(self, panel: Panel, policy: Policy, edits: Iterable[ListEdit] = ()) -> None:
        self._grader, self._referee, self._edits = Grader(panel, policy), Referee(policy, Lists()), deque(edits)

    def act(self, scores: Scores, payments: Sequence[Payment]) -> Acts:
        prospects = []
        for payment in payments:
            while self._edits and self._edits[0].time <= payment.time:
                self._referee.lists.apply(self._edits.popleft())
            prospects.append(self._referee.prospect(payment))
        fits = np.frombuffer(b"".join(prospect.fits for prospect in prospects), bool)
        channels = np.array([word_code(payment.channel) for payment in payments])
        grades = self._grader.grade(scores, channels, fits.reshape(len(payments), len(self._grader.flagging)))
        matched = {
            int(row): np.flatnonzero(grades.matched[row]).tolist() for row in np.flatnonzero(grades.matched.any(1))
        }
        rulings = [
            self._referee.rule(payment, prospect, ACTIONS[level], matched.get(row, ()))
            for row, (payment, prospect, level) in enumerate(zip(payments, prospects, grades.levels, strict=True))
        ]
        actions = np.array([ACTIONS.index(ruling.action) for ruling in rulings], int)
        return Acts(grades, actions, [ruling.reasons[-1].code if ruling.reasons else "" for ruling in rulings])
