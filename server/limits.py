"""How often each key may call."""

import time
from typing import Annotated

import msgspec

from ..core.home import Home
from ..core.settings import Section, settings
from .keys import OWN_KEY, Key

Rate = Annotated[float, msgspec.Meta(gt=0)]


class Limits(Section, frozen=True):
    calls_per_second: Rate = 20_000
    keys: dict[str, Rate] = {}  # by name, in place of the rate above


class Bucket:
    """It holds a second's worth of calls."""

    def __init__(self, per_second: float) -> None:
        self.per_second, self._size = per_second, max(per_second, 1)
        self._left, self._at = self._size, time.monotonic()

    def take(self) -> bool:
        now = time.monotonic()
        left, self._at = min(self._left + (now - self._at) * self.per_second, self._size), now
        self._left = left - 1 if left >= 1 else left
        return left >= 1


class RateLimiter:
    def __init__(self, home: Home) -> None:
        self._limits = settings(home, "limits", Limits)
        self._buckets: dict[str, Bucket] = {}

    def objection(self, key: Key) -> str | None:
        """Counts a call. The home's own key has no limit: whoever holds it can edit the settings."""
        if (bucket := self._buckets.get(key.name)) is None:
            rate = self._limits.keys.get(key.name, self._limits.calls_per_second)
            bucket = self._buckets[key.name] = Bucket(rate)
        if bucket.take() or key.name == OWN_KEY:
            return None
        return f"This key may make {bucket.per_second:g} calls a second. Wait, or send batches"
