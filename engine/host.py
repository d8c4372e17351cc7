"""An engine that follows a home's journal. The service runs it as a Ray actor."""

import gc

import numpy as np

from ..core.decision import Reason
from ..core.home import Home
from ..core.rows import PAYMENT, ROW, in_replay_order, to_rows
from ..core.tables import Array
from .answers import DECISION_WITH_EVIDENCE, NO_ANSWER, Answer, Answerer, encode_answers
from .engine import Engine
from .journal import Epoch, Journal
from .model import load_model


class EngineHost:
    def __init__(self, home: Home, epoch: Epoch) -> None:
        self.journal, self.epoch, self.position = Journal(home), epoch, 0
        self.engine = Engine(load_model(home, epoch.model_version))
        self.answerer = Answerer(self.engine)

    def warm(self, through: int) -> None:
        """Loads history, then runs every kernel once so that no payment waits for the compiler."""
        self.catch_up(through)
        nobody = np.zeros(1, ROW)
        nobody["kind"] = PAYMENT
        self.engine.step(nobody[:0], np.zeros(0, bool))
        self.dry_run(nobody.tobytes(), bytes([DECISION_WITH_EVIDENCE]), through)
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
        return encode_answers(
            self.answerer.answers(self.engine.step(rows, asked), wants[asked] == DECISION_WITH_EVIDENCE)
        )

    def dry_run(self, row_bytes: bytes, wanted: bytes, after: int) -> bytes:
        self.catch_up(after)
        scores = self.engine.score(self.engine.find_or_stage(np.frombuffer(row_bytes, ROW)))
        return encode_answers(self.answerer.answers(scores, np.frombuffer(wanted, np.uint8) == DECISION_WITH_EVIDENCE))

    def explain(self, row_bytes: bytes, through: int) -> tuple[Answer, list[Reason]]:
        self.catch_up(through)
        scores = self.engine.score(self.engine.find_or_stage(np.frombuffer(row_bytes, ROW)))
        return self.answerer.answers(scores, np.ones(1, bool))[0], self.answerer.contributions(scores)
