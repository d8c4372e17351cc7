"""An engine that follows a home's journal. The service runs it as a Ray actor."""

import gc
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from ..core.decision import Reason
from ..core.events import PolicyChange
from ..core.home import Home
from ..core.rows import ROW, heads, in_replay_order, to_rows
from ..core.tables import Array
from ..fusion.reasons import describe
from ..graph.omitting import warm_omitting
from ..intel.matching import THING
from .answers import DECISION_WITH_EVIDENCE, NO_ANSWER, Answer, Answerer, decode_answers, encode_answers
from .engine import Engine, scored_kinds
from .journal import Epoch, Journal
from .model import load_model
from .panel import Scores
from .policies import parsed, policy_at

_POLICIES_KEPT = 4
_OF_BASELINE = (
    *("usual_spend", "amount_over_usual", "paid_before", "usual_hour", "usual_channel", "usual_country"),
    *("device_is_new", "place_distance", "new_country", "usual_login_hour", "typing_error", "mouse_error"),
    *("megabytes_z", "accounts_z", "amount_z", "off_hours", "unusual_weekend"),
)


class Asked(NamedTuple):
    """Events for the engine, in a form that is quick to send."""

    rows: bytes
    wants: bytes  # for each event
    policy: int  # its seq
    fits: bytes  # for each event that is to be answered, and each rule


class Recomputed(NamedTuple):
    answer: Answer
    contributions: list[Reason]
    signals: Array
    score_without_edges: float


class EngineHost:
    def __init__(self, home: Home, epoch: Epoch) -> None:
        self.journal, self.epoch, self.position = Journal(home), epoch, 0
        self.engine = Engine(load_model(home, epoch.model_version))
        self._answerers: dict[int, Answerer] = {}

    def answerer(self, policy: int) -> Answerer:
        """For the policy at that seq."""
        if policy not in self._answerers:
            change = self.journal.at([policy])[policy].event if policy else None
            answerer = Answerer(self.engine, parsed(change.text) if isinstance(change, PolicyChange) else None)
            self._answerers = dict(list(self._answerers.items())[-_POLICIES_KEPT:]) | {policy: answerer}
        return self._answerers[policy]

    def warm(self, through: int) -> None:
        """Loads history, then runs every kernel once so that no payment waits for the compiler."""
        self.catch_up(through)
        nobody = np.zeros(len(self.engine.panels), ROW)
        nobody["kind"] = list(self.engine.panels)
        self.engine.apply(nobody[:0])
        answerer = self.answerer(policy_at(self.journal)[0])
        for scores in self.engine.judge(nobody).values():
            answerer.answers(scores, np.ones(1, bool))
        self.engine.threats.match_now(np.zeros(0, THING), 0)
        warm_omitting()
        gc.freeze()

    def catch_up(self, through: int) -> Array:
        """Returns the rows that it took in."""
        if through <= self.position:
            return np.zeros(0, ROW)
        rows = to_rows(self.journal.for_engine(self.epoch, self.position, through))
        self.engine.apply(rows := in_replay_order(rows, self.epoch.rebuilt_through))
        self.position = through
        return rows

    def follow(self, through: int) -> None:
        self.catch_up(through)

    def step(self, asked: Asked, after: int, through: int) -> bytes:
        """The events are about to be journaled, between `after` and `through`."""
        self.catch_up(after)
        rows, wanted = np.frombuffer(asked.rows, ROW), np.frombuffer(asked.wants, np.uint8) != NO_ANSWER
        self.position = through
        return self._answers(self.engine.step(rows, wanted), asked)

    def dry_run(self, asked: Asked, after: int) -> bytes:
        self.catch_up(after)
        return self._answers(self.engine.judge(np.frombuffer(asked.rows, ROW)), asked)

    def explain(self, asked: Asked, through: int) -> Recomputed:
        """For one event."""
        self.catch_up(through)
        rows, answerer = np.frombuffer(asked.rows, ROW), self.answerer(asked.policy)
        (scores,) = self.engine.judge(rows).values()
        grades = answerer.grade(scores, rows["channel"][:1], np.frombuffer(asked.fits, bool)[None])
        without = answerer.grade(answerer.citer.without(scores, *answerer.cite(scores, grades, 0))).log_odds[0]
        answer = answerer.answers(scores, np.ones(1, bool), grades)[0]
        return Recomputed(
            answer, answerer.contributions(scores, grades), scores.signals[0], float(100 * expit(without))
        )

    def inspect(self, asked: Asked, through: int) -> tuple[Answer, list[Reason]]:
        """One event's answer, and its signals that compare it with its own person's past."""
        self.catch_up(through)
        (scores,) = self.engine.judge(np.frombuffer(asked.rows, ROW)).values()
        panel, values, added = scores.panel, scores.signals[0].tolist(), scores.contributions[0].tolist()
        columns = (panel.columns[code] for code in _OF_BASELINE if code in panel.columns)
        baseline = [
            Reason(panel.signals[at].code, describe(panel.signals[at], values[at]), added[at])
            for at in columns
            if values[at] == values[at]
        ]
        return decode_answers(self._answers({panel.kind: scores}, asked))[0], baseline

    def _answers(self, scores: dict[int, Scores], asked: Asked) -> bytes:
        rows, wants = np.frombuffer(asked.rows, ROW), np.frombuffer(asked.wants, np.uint8)
        rows, wants = rows[heads(rows)[wants != NO_ANSWER]], wants[wants != NO_ANSWER]
        kinds, fits = (
            scored_kinds(rows),
            np.frombuffer(asked.fits, bool).reshape(len(rows), len(asked.fits) // max(len(rows), 1)),
        )
        answerer, answers = self.answerer(asked.policy), {}
        for kind, of_kind in scores.items():
            own = kinds == kind
            grades = answerer.grade(of_kind, rows["channel"][own], fits[own])
            answers[kind] = iter(answerer.answers(of_kind, wants[own] == DECISION_WITH_EVIDENCE, grades))
        return encode_answers([next(answers[kind]) for kind in kinds.tolist()])
