"""Scores become decisions: reasons in words, and the edges behind them."""

import math
from collections.abc import Sequence

import msgspec
import numpy as np
from scipy.special import expit

from ..core.decision import ACTIONS, Components, Decision, Reason
from ..core.rows import PAYMENT
from ..core.scorer import Grounds
from ..core.tables import Array
from ..fusion.policy import Policy
from ..fusion.reasons import strengths
from .citing import Citation, Citer
from .engine import Engine
from .grading import Grader, Grades
from .panel import Scores

# What is wanted for an event.
NO_ANSWER, DECISION, DECISION_WITH_EVIDENCE = range(3)


class Answer(msgspec.Struct, array_like=True):
    """The engine knows no ids, so the decision lacks its own, and its edges are (seq, kind, weight).

    The action is the score's alone. `matched` has the places of the policy's rules that hold.
    """

    decision: Decision
    evidence: list[tuple[int, int, float]] | None = None
    matched: Sequence[int] = ()


encode_answers = msgspec.msgpack.Encoder().encode
decode_answers = msgspec.msgpack.Decoder(list[Answer]).decode


def _known(value: float) -> float | None:
    return None if math.isnan(value) else value


class Answerer:
    def __init__(self, engine: Engine, policy: Policy | None = None) -> None:
        self._engine, self.citer = engine, Citer(engine)
        self.graders = {kind: Grader(panel, policy or Policy()) for kind, panel in engine.panels.items()}

    def grade(self, scores: Scores, channels: Array | None = None, fits: Array | None = None) -> Grades:
        return self.graders[scores.panel.kind].grade(scores, channels, fits)

    def answers(self, scores: Scores, with_evidence: Array, grades: Grades | None = None) -> list[Answer]:
        """Flagged events get their evidence whether or not it was asked for."""
        panel, grades = scores.panel, grades or self.grade(scores)
        reasons = panel.wording.top(
            scores.signals, grades.contributions, strengths(grades.contributions, grades.flagged)
        )
        risks = np.column_stack([self.risks(scores), 100 * expit(grades.log_odds)]).tolist()
        answers = [
            Answer(
                Decision(
                    id="",
                    score=score,
                    probability=unweighted / 100 if panel.fusion.calibrated else None,
                    action=ACTIONS[level],
                    components=Components(*map(_known, components)),
                    bias=panel.fuser.bias,
                    reasons=top,
                    behavior_risk=_known(behavior_risk),
                    payer_risk=_known(payer_risk),
                    payee_risk=_known(payee_risk),
                    model_version=self._engine.model.version,
                )
            )
            for (unweighted, behavior_risk, payer_risk, payee_risk, score), level, components, top in zip(
                risks, grades.levels.tolist(), grades.components.tolist(), reasons, strict=True
            )
        ]
        for row in np.flatnonzero(
            grades.flagged | with_evidence | grades.matched.any(1) | (grades.components[:, -1] > 0)
        ):
            grounds, citations = self.cite(scores, grades, int(row))
            _add_words(answers[row].decision.reasons, grounds)
            answers[row].evidence = [citation[:3] for citation in citations]
            answers[row].matched = np.flatnonzero(grades.matched[row]).tolist()
        return answers

    def cite(self, scores: Scores, grades: Grades, row: int) -> tuple[dict[str, Grounds], list[Citation]]:
        grounds = scores.panel.grounds(number := int(scores.numbers[row]))
        strength = np.maximum(strengths(grades.contributions[row, None], grades.flagged[row, None])[0], 0)
        return grounds, self.citer.cite(scores.panel, number, grounds, strength, bool(grades.flagged[row]))

    def risks(self, scores: Scores) -> Array:
        """From 0 to 100, for each event: its own, its doer's behaviour, its doer's relations, its payee's."""
        behavior, graph = scores.panel.fuser.bias + scores.components[:, :2].T
        if scores.panel.kind != PAYMENT:
            parties = graph, np.full(len(graph), np.nan)
        else:
            parties = scores.signals[:, self.citer.of_gnn[1:]].T if self._engine.gnn else (graph, graph)
        return 100 * expit(np.array([scores.log_odds, behavior, *parties]).T)

    def contributions(self, scores: Scores, grades: Grades) -> list[Reason]:
        """Of the first event, largest first."""
        panel, added = scores.panel, grades.contributions
        reasons = panel.wording.top(scores.signals, added, np.abs(added), len(panel.signals))[0]
        _add_words(reasons, panel.grounds(int(scores.numbers[0])))
        return reasons


def _add_words(reasons: list[Reason], grounds: dict[str, Grounds]) -> None:
    for reason in reasons:
        if words := grounds.get(reason.code, Grounds()).words:
            reason.text += f" ({words})"
