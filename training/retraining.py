"""When to train a challenger, and by what recipe."""

from collections.abc import Mapping
from typing import Annotated, Any

import msgspec

from ..core import clock
from ..core.fields import parse_time
from ..core.monitoring import Monitoring
from ..core.settings import Section
from .recipe import Recipe
from .succession import Standing, Succession

_DRIFT = ("cluster", "input_drift", "score_drift", "precision")
_RETRY = clock.HOUR


class Retraining(Section, frozen=True):
    every: str | None = None
    on_drift: bool = False
    least_gap: str = "1d"
    effort: Annotated[float, msgspec.Meta(ge=0.05, le=10)] = 1.0
    trial: str = "14d"
    least_frauds: Annotated[int, msgspec.Meta(ge=10)] = 30
    promote: bool = True

    def __post_init__(self) -> None:
        for name in ("every", "least_gap", "trial"):
            if getattr(self, name) is not None:
                self.duration(name)

    def duration(self, name: str) -> int:
        return clock.parse_duration(f"[retraining] {name}", getattr(self, name))

    def cause(self, succession: Succession, newest: Mapping[str, Any], monitoring: Monitoring, now: int) -> str | None:
        """Why to retrain now, if at all. `newest` is the card of the latest version."""
        kinds = {finding.kind for finding in monitoring.active}
        # A model must not learn from a broken feed, and a trial that kept starting again would never end.
        if succession.trial or "missing_field" in kinds or now - succession.retraining_began_at < _RETRY:
            return None
        age = now - (parse_time("card", newest["stored_at"]) if "stored_at" in newest else 0)
        if self.every and age >= self.duration("every"):
            return "schedule"
        drifted = self.on_drift and monitoring.caught_up and kinds.intersection(_DRIFT)
        return "drift" if drifted and age >= self.duration("least_gap") else None

    def recipe(self, live: Mapping[str, Any]) -> Recipe:
        """That of the live model's card."""
        delay = round(live.get("label_delay_days", Recipe.label_delay / clock.DAY) * clock.DAY)
        without, harden = frozenset(live.get("without", ())), live.get("hardened", Recipe.harden)
        return Recipe(live.get("seed", 0), delay, without, self.effort, harden=harden)

    def verdict(self, standing: Standing) -> str | None:
        """It is given once. Asking each day until the answer was yes would promote by chance."""
        too_soon = standing.matured_days * clock.DAY < self.duration("trial")
        if too_soon or standing.matured_frauds < self.least_frauds or standing.least_gain is None:
            return None
        return "better" if standing.least_gain > 0 else "not better"
