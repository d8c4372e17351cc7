"""From log-odds to an action. The model never blocks."""

import msgspec
import numpy as np

from ..core.decision import ACTIONS
from ..core.tables import Array

STEP_UP_SHARE = 0.02
REVIEW_SHARE = 0.005
_ALLOW, _STEP_UP, _REVIEW = (ACTIONS.index(action) for action in ("allow", "step_up", "review"))
STRONG_THREAT = 0.4
RISKY_LOGIN = -2.0  # log-odds
# Whatever the score: a signal, the value from which it counts, and the least action that it leads to.
FLOORS = (
    ("payer_confirmed", 1, _REVIEW),
    ("payee_confirmed", 1, _REVIEW),
    ("threat_match", STRONG_THREAT, _STEP_UP),
    ("session_risk", RISKY_LOGIN, _STEP_UP),
)


class Thresholds(msgspec.Struct, frozen=True):
    """In log-odds, fixed for a model version."""

    step_up: float = -1.0
    review: float = 1.0

    def actions(self, log_odds: Array) -> Array:
        return np.where(log_odds > self.review, _REVIEW, np.where(log_odds > self.step_up, _STEP_UP, _ALLOW))


def thresholds_for(log_odds: Array, weights: Array, *, calibrated: bool) -> Thresholds:
    """The alert budgets set them. A payment that is more likely fraud than not is stepped up even beyond the budget."""
    shares = [1 - STEP_UP_SHARE, 1 - REVIEW_SHARE]
    step_up, review = np.quantile(log_odds, shares, weights=weights, method="inverted_cdf").tolist()
    return Thresholds(min(step_up, 0.0) if calibrated else step_up, review)
