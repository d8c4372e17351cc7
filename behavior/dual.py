"""The behaviour score: alpha times the error of the recent payments, plus beta times the log-in's biometric one.

Both weights are fitted so that their terms are log-odds of being someone else. Either half may be absent.
"""

from collections.abc import Callable

import numpy as np

from ..core.networks import in_parts, load_network
from ..core.rows import DEVICE
from ..core.scorer import Grounds, Group, Scorer, Signal
from ..core.tables import NONE, Array
from .habits import FEATURES, RECENT, Habits
from .logins import CLEARED, CONDEMNED, Logins
from .model import BehaviorModel

_NAMED = 3
_CONDEMNED_LOG_ODDS = 6.0


def payment_steps(habits: Habits, recent: Array, swapped: Array | None = None) -> Array:
    """[payment, step, feature], each against its payer's baseline. `swapped` has the payments that stand in."""
    return np.where((recent == NONE)[..., None], np.nan, habits.baselines.deviations(recent.clip(0), swapped))


def payment_errors(errors: Array, present: Array) -> tuple[Array, Array]:
    """The mean errors of the last step and of the earlier ones. It takes tensors too."""
    earlier = errors[:, :-1].sum((1, 2)) / present[:, :-1].sum((1, 2)).clip(1)
    return errors[:, -1].sum(1) / present[:, -1].sum(1).clip(1), earlier


class BehaviorScore(Scorer):
    part = "behavior"
    group: Group = "behavior"
    signals = (
        Signal(
            "behavior_score",
            "this behaviour is {} times as likely from someone else as from the payer",
            "odds",
            "too little is known of the payer's behaviour",
        ),
    )

    def __init__(self, habits: Habits, logins: Logins, model: BehaviorModel) -> None:
        self._habits, self._logins, self._line = habits, logins, model.learned.payment_error
        self._network = load_network(model.networks["payments"]) if self._line else None

    def measure(self, numbers: Array) -> Array:
        halves, logins = np.full((len(numbers), 2), np.nan, np.float32), self._logins.opens["login"][numbers]
        if self._line:
            halves[:, 0] = in_parts(self._payment_half, numbers)
        if (inside := logins != NONE).any():
            halves[inside, 1] = _sum(self._logins.biometric_errors(logins[inside]))
        return _sum(halves)[:, None]

    def grounds(self, number: int) -> dict[str, Grounds]:
        drivers: dict[str, float] = {}
        if self._line:
            errors = self._reconstruct(np.array([number], np.int32))[0][0]
            errors[:-1] /= RECENT / 3
            for step, feature in zip(
                *np.unravel_index(np.argsort(errors, axis=None)[-_NAMED:], errors.shape), strict=True
            ):
                payment = "this payment" if step == RECENT - 1 else f"the payment {RECENT - 1 - step} before"
                drivers[f"the {FEATURES[feature][0]} of {payment}"] = errors[step, feature]
        if (login := self._logins.opens["login"][number]) != NONE:
            for modality, error in enumerate(self._logins.biometric_errors(login).tolist()):
                if error > 0:
                    drivers[f"at log-in {self._logins.strangest(login, modality)}"] = error
        named = sorted((name for name in drivers if drivers[name] > 0), key=drivers.__getitem__, reverse=True)[:_NAMED]
        return {"behavior_score": Grounds(f"least usual: {', '.join(named)}")} if named else {}

    def _reconstruct(self, numbers: Array) -> tuple[Array, Array]:
        steps = payment_steps(self._habits, self._habits.recent(numbers))
        return self._network.run(["errors"], {"steps": steps})[0], ~np.isnan(steps)  # pyright: ignore

    def _payment_half(self, numbers: Array) -> Array:
        assert self._line
        log_odds = np.column_stack(payment_errors(*self._reconstruct(numbers))) @ self._line.weights + self._line.bias
        return np.where(self._habits.baselines.tables.entries["count"][numbers] > 0, log_odds, np.nan)


def _sum(terms: Array) -> Array:
    return np.where(np.isnan(terms).all(axis=1), np.nan, np.nansum(terms, axis=1))


class CarriedRisk(Scorer):
    """A log-in's risk, in the payments that are made in it. A verdict on the log-in takes the place of its score."""

    part = "behavior"
    group: Group = "behavior"
    signals = (Signal("session_risk", "the payment comes from a log-in with {} risk", "log_odds"),)
    learned = False

    def __init__(self, logins: Logins, log_odds_of: Callable[[Array], Array]) -> None:
        self._logins, self._log_odds_of = logins, log_odds_of

    def measure(self, numbers: Array) -> Array:
        out, opens = np.full((len(numbers), 1), np.nan, np.float32), self._logins.opens[numbers]
        if (inside := (opens["login"] != NONE) & (opens["verdict"] != CLEARED)).any():
            out[inside, 0] = self._log_odds_of(opens["login"][inside])
            out[opens["verdict"] == CONDEMNED] = _CONDEMNED_LOG_ODDS
        return out

    def grounds(self, number: int) -> dict[str, Grounds]:
        if (login := self._logins.opens["login"][number]) == NONE:
            return {}
        return {"session_risk": Grounds(edges=[(int(self._logins.tables.logins["seq"][login]), DEVICE)])}
