"""Which model is on trial, how earlier trials ended, and what a rollback goes back to."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from ..core import clock, locks
from ..core.decision import BASELINE_VERSION
from ..core.errors import RingfenceError
from ..core.events import ModelChange
from ..core.home import Home, write_private
from ..engine.journal import Journal

_TRIALS_KEPT = 100


class Standing(msgspec.Struct, kw_only=True):
    """Of a trial. Counts are estimates once the payments are too many to score them all."""

    payments: int = 0
    live_alert_rate: float | None = None
    challenger_alert_rate: float | None = None
    matured_days: float = 0
    matured_frauds: int = 0
    live_average_precision: float | None = None
    challenger_average_precision: float | None = None
    least_gain: float | None = None  # what the challenger is better by, with 95% confidence


class Trial(msgspec.Struct, kw_only=True):
    challenger: str
    against: str
    after_seq: int  # both models were stored by then, so neither has learned from a later event
    began_at: int
    cause: str
    promote_if_better: bool
    standing: Standing = msgspec.field(default_factory=Standing)
    outcome: str | None = None  # better, not better, promoted, overtaken, stopped or refused

    @property
    def awaits_promotion(self) -> bool:
        return self.outcome == "better" and self.promote_if_better

    @property
    def is_open(self) -> bool:
        return self.outcome is None or self.awaits_promotion


class Succession(msgspec.Struct, kw_only=True):
    trials: list[Trial] = []
    rollbacks: list[int] = []  # the seqs of those model changes
    retraining_began_at: int = 0
    retraining_problem: str | None = None

    @property
    def trial(self) -> Trial | None:
        return self.trials[-1] if self.trials and self.trials[-1].is_open else None

    def begin(self, journal: Journal, challenger: str, cause: str, *, promote_if_better: bool) -> None:
        head = journal.head()
        if challenger == (live := journal.epoch(head).model_version):
            raise RingfenceError(f"{live} is live already")
        if self.trial:
            self.trial.outcome = "stopped"
        trial = Trial(
            challenger=challenger,
            against=live,
            after_seq=head,
            began_at=clock.now(),
            cause=cause,
            promote_if_better=promote_if_better,
        )
        self.trials = [*self.trials, trial][-_TRIALS_KEPT:]

    def previous(self, journal: Journal) -> str:
        """Each rollback undoes one promotion, so the second goes further back."""
        stack = [BASELINE_VERSION]
        for seq, change in journal.all_of(ModelChange).items():
            if seq in self.rollbacks:
                stack = stack[:-1] or stack
            if change.version != stack[-1]:
                stack.append(change.version)
        if len(stack) < 2 or stack[-2] == BASELINE_VERSION:
            raise RingfenceError(f"No trained model was live before {stack[-1]}. See: ringfence model list")
        return stack[-2]


def _path(home: Home) -> Path:
    return home.folder("models") / "succession.json"


def read_succession(home: Home, journal: Journal) -> Succession:
    """Any change of model ends a trial, whoever made it and whether or not the service was running."""
    try:
        found = msgspec.json.decode(_path(home).read_bytes(), type=Succession)
    except FileNotFoundError:
        return Succession()
    except msgspec.DecodeError as error:
        raise RingfenceError(f"{_path(home)} is damaged: {error}. Deleting it loses only the trials") from None
    if trial := found.trial:
        later = (change.version for seq, change in journal.all_of(ModelChange).items() if seq > trial.after_seq)
        if version := next((version for version in later if version != trial.against), None):
            trial.outcome = "promoted" if version == trial.challenger else "overtaken"
    return found


@contextmanager
def editing_succession(home: Home, journal: Journal) -> Iterator[Succession]:
    with locks.hold(home.folder("run") / "succession.lock"):
        yield (found := read_succession(home, journal))
        write_private(_path(home), msgspec.json.encode(found))
