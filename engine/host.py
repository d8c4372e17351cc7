"""An engine that follows a home's journal. The service runs it as a Ray actor."""

import gc

import numpy as np

from ..core.decision import Reason
from ..core.home import Home
from ..core.rows import ROW, heads, in_replay_order, to_rows
from ..core.tables import Array
from ..intel.matching import THING
from .answers import DECISION_WITH_EVIDENCE, NO_ANSWER, Answer, Answerer, encode_answers
from .engine import Engine, scored_kinds
from .journal import Epoch, Journal
from .model import load_model
from .panel import Scores


class EngineHost:
    def __init__(self, home: Home, epoch: Epoch) -> None:
        self.journal, self.epoch, self.position = Journal(home), epoch, 0
        self.engine = Engine(load_model(home, epoch.model_version))
        self.answerer = Answerer(self.engine)

    def warm(self, through: int) -> None:
        """Loads history, then runs every kernel once so that no payment waits for the compiler."""
        self.catch_up(through)
        nobody = np.zeros(len(self.engine.panels), ROW)
        nobody["kind"] = list(self.engine.panels)
        self.engine.apply(nobody[:0])
        self.dry_run(nobody.tobytes(), bytes([DECISION_WITH_EVIDENCE] * len(nobody)), through)
        self.engine.threats.match_now(np.zeros(0, THING), 0)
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

    def step(self, row_bytes: bytes, wanted: bytes, after: int, through: int) -> bytes:
        """The rows are about to be journaled, between `after` and `through`."""
        self.catch_up(after)
        wants = np.frombuffer(wanted, np.uint8)
        rows, asked = np.frombuffer(row_bytes, ROW), wants != NO_ANSWER
        self.position = through
        return self._answers(self.engine.step(rows, asked), rows[heads(rows)[asked]], wants[asked])

    def dry_run(self, row_bytes: bytes, wanted: bytes, after: int) -> bytes:
        self.catch_up(after)
        rows = np.frombuffer(row_bytes, ROW)
        return self._answers(self.engine.judge(rows), rows[heads(rows)], np.frombuffer(wanted, np.uint8))

    def explain(self, row_bytes: bytes, through: int) -> tuple[Answer, list[Reason]]:
        self.catch_up(through)
        (scores,) = self.engine.judge(np.frombuffer(row_bytes, ROW)).values()
        return self.answerer.answers(scores, np.ones(1, bool))[0], self.answerer.contributions(scores)

    def _answers(self, scores: dict[int, Scores], own_rows: Array, wants: Array) -> bytes:
        kinds, with_evidence = scored_kinds(own_rows), wants == DECISION_WITH_EVIDENCE
        answers = {kind: iter(self.answerer.answers(scores[kind], with_evidence[kinds == kind])) for kind in scores}
        return encode_answers([next(answers[kind]) for kind in kinds.tolist()])
