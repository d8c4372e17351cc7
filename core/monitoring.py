"""What monitoring has found, as the ring job leaves it in the home for `status`, the console and the metrics."""

from pathlib import Path

import msgspec

from .home import Home, write_private

KINDS = ("cluster", "input_drift", "score_drift", "missing_field", "alert_rate", "precision")


class Finding(msgspec.Struct, kw_only=True):
    """Its times are those of payments, not of the clock."""

    kind: str
    subject: str  # with the kind, what it is known by from one look to the next
    text: str
    examples: list[str] = []  # ids of payments
    since: int = 0
    until: int = 0
    active: bool = True


class Day(msgspec.Struct):
    """The decisions of 24 hours, and what labels have said of them so far."""

    until: int
    payments: int
    degraded: int
    alerts: int
    frauds: int
    caught: int
    matured: bool


class Monitoring(msgspec.Struct, kw_only=True):
    model_version: str = ""
    checked_at: int | None = None
    caught_up: bool = False
    days_known: int = 0
    score_drift: float | None = None
    input_drift: dict[str, float] = {}  # of the signals that moved most
    days: list[Day] = []  # the latest first
    findings: list[Finding] = []
    latest: dict[str, int] = {}  # the time of the latest payment, label and indicator
    problem: str | None = None

    @property
    def active(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.active]

    @property
    def alert_rate(self) -> float | None:
        return self.days[0].alerts / self.days[0].payments if self.days else None

    @property
    def degraded_share(self) -> float | None:
        return self.days[0].degraded / self.days[0].payments if self.days else None

    @property
    def precision(self) -> float | None:
        """It rises as labels arrive."""
        alerts = sum(day.alerts for day in self.days)
        return sum(day.caught for day in self.days) / alerts if alerts else None

    @classmethod
    def load(cls, home: Home) -> Monitoring:
        try:
            return msgspec.json.decode(_path(home).read_bytes(), type=cls)
        except FileNotFoundError, msgspec.DecodeError:  # the next look writes it anew
            return cls()

    def save(self, home: Home) -> None:
        write_private(_path(home), msgspec.json.encode(self))


def _path(home: Home) -> Path:
    return home.folder("run") / "monitoring.json"
