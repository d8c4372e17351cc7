"""What an engine reads from its home: at first hand, or on another machine through an actor."""

import copy
from typing import Any

import numpy as np

from ..core.events import PolicyChange
from ..core.home import Home
from ..core.rows import ROW, in_replay_order, to_rows
from ..core.tables import Array
from .journal import Epoch, Journal
from .model import Model, load_model

_ROWS_AT_ONCE = 100_000


class Archive:
    def __init__(self, home: Home, epoch: Epoch) -> None:
        self.home, self.journal, self._epoch = home, Journal(home), epoch
        self._unsent = np.zeros(0, ROW)

    def model(self) -> Model:
        return load_model(self.home, self._epoch.model_version)

    def policy(self, seq: int) -> str | None:
        change = self.journal.at([seq])[seq].event if seq else None
        return change.text if isinstance(change, PolicyChange) else None

    def rows(self, after: int, through: int) -> Array:
        """In the order in which an engine takes them."""
        rows = to_rows(self.journal.for_engine(self._epoch, after, through))
        return in_replay_order(rows, self._epoch.rebuilt_through)

    def next_rows(self, *span: int) -> tuple[Array, bool]:
        """In parts, and whether more follow. The first call names the span."""
        rows = self.rows(*span) if span else self._unsent
        self._unsent = rows[_ROWS_AT_ONCE:] if len(rows) > _ROWS_AT_ONCE else np.zeros(0, ROW)
        return rows[:_ROWS_AT_ONCE], len(self._unsent) > 0


class RemoteArchive:
    """Only the model, policies and rows of hashes leave the home's machine."""

    def __init__(self, actor: Any) -> None:
        self._actor = actor

    def model(self) -> Model:
        return self._ask("model")

    def policy(self, seq: int) -> str | None:
        return self._ask("policy", seq)

    def rows(self, after: int, through: int) -> Array:
        parts, more = [], True
        while more:
            rows, more = self._ask("next_rows", *(() if parts else (after, through)))
            parts.append(rows)
        return np.concatenate(parts, dtype=ROW)

    def _ask(self, method: str, *arguments: Any) -> Any:
        import ray

        # Arrays in Ray's store are read-only, and take up its room.
        return copy.deepcopy(ray.get(getattr(self._actor, method).remote(*arguments)))
