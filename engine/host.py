"""An engine that follows a home's journal."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from ..core.decision import Reason
from ..core.home import Home
from ..core.rows import ROW, events_at, heads
from ..core.tables import Array
from ..fusion.reasons import describe
from .answers import DECISION_WITH_EVIDENCE, NO_ANSWER, Answer, Answerer, decode_answers, encode_answers
from .archive import Archive, RemoteArchive
from .engine import Engine, scored_kinds
from .journal import Epoch, Journal
from .panel import Scores
from .policies import parsed
from .snapshots import Snapshots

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

    @property
    def wanted(self) -> int:
        return len(self.wants) - self.wants.count(NO_ANSWER)

    def share(self, start: int, stop: int) -> Asked:
        """The same events, with only these of the answers wanted."""
        wants, rules = np.frombuffer(self.wants, np.uint8), len(self.fits) // max(self.wanted, 1)
        own, places = np.zeros_like(wants), np.flatnonzero(wants)[start:stop]
        own[places] = wants[places]
        return self._replace(wants=own.tobytes(), fits=self.fits[start * rules : stop * rules])


class Recomputed(NamedTuple):
    answer: Answer
    contributions: list[Reason]
    signals: Array
    score_without_edges: float


class EngineHost:
    def __init__(self, source: Home | RemoteArchive, epoch: Epoch) -> None:
        self.archive = Archive(source, epoch) if isinstance(source, Home) else source
        self.epoch, self.position, self.engine = epoch, 0, Engine(self.archive.model())
        self._answerers: dict[int, Answerer] = {}

    @property
    def journal(self) -> Journal:
        assert isinstance(self.archive, Archive)
        return self.archive.journal

    @cached_property
    def snapshots(self) -> Snapshots | None:
        if isinstance(self.archive, Archive):
            return Snapshots(self.archive.home, self.archive.journal, self.epoch)
        return None

    def answerer(self, policy: int) -> Answerer:
        """For the policy at that seq."""
        if policy not in self._answerers:
            answerer = Answerer(self.engine, parsed(text) if (text := self.archive.policy(policy)) else None)
            self._answerers = dict(list(self._answerers.items())[-_POLICIES_KEPT:]) | {policy: answerer}
        return self._answerers[policy]

    def catch_up(self, through: int, **beside: object) -> Array:
        """Starts from a snapshot if it can, as does what was saved `beside` it. Returns the rows that it took after."""
        if self.position == 0 and through and self.snapshots:
            self.position = self.snapshots.restore(through, {"engine": self.engine} | beside)
        return self.step_through(through)

    def step_through(self, through: int) -> Array:
        if through <= self.position:
            return np.zeros(0, ROW)
        self._apply(rows := self.archive.rows(self.position, through))
        self.position = through
        return rows

    def dry_run(self, asked: Asked, after: int) -> bytes:
        self.catch_up(after)
        return self._answer(asked)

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

    def _apply(self, rows: Array) -> None:
        self.engine.apply(rows)

    def _answer(self, asked: Asked) -> bytes:
        rows, wanted = np.frombuffer(asked.rows, ROW), np.frombuffer(asked.wants, np.uint8) != NO_ANSWER
        return self._answers(self.engine.judge(events_at(rows, wanted)), asked)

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
