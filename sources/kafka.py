"""The `[kafka]` settings, and what they make of librdkafka's."""

import re
from typing import Any, Literal, Self

from ..core.home import LOOPBACK_NAMES, Home
from ..core.secret_files import secret_file
from ..core.settings import Section, settings

# The setting that names a topic, and the field of an Event that its messages are. `events` holds whole Events.
KINDS = {
    "payments": "payment",
    "sessions": "session",
    "staff_sessions": "staff_session",
    "labels": "label",
    "outcomes": "outcome",
    "links": "link",
    "profiles": "profile",
    "events": None,
}
_TOPIC = re.compile(r"[A-Za-z0-9._-]{1,249}")
_SECRET = re.compile(r"password|secret|passphrase|key\.pem|jaas")

Properties = dict[str, Any]


class Kafka(Section, frozen=True):
    brokers: str | list[str] = ""
    format: Literal["json", "protobuf"] = "json"
    consume: dict[str, str | list[str]] = {}
    decisions: str = "ringfence.decisions"
    alerts: str = "ringfence.alerts"
    dead_letters: str = "ringfence.dead-letters"
    client: dict[str, object] = {}
    secret_files: dict[str, object] = {}

    def __post_init__(self) -> None:
        if unknown := [kind for kind in self.consume if kind not in KINDS]:
            raise ValueError(f"consume.{unknown[0]} is not one of {', '.join(KINDS)}")
        if self.consume and not (self.brokers and self.dead_letters):
            raise ValueError("to consume, brokers and dead_letters are needed")
        topics = [topic for names in self.consume.values() for topic in _listed(names)] + self.published
        if bad := [topic for topic in topics if not _TOPIC.fullmatch(topic) or topics.count(topic) > 1]:
            raise ValueError(f"{bad[0]!r} is not a topic's name, or is used twice")
        if secrets := [name for name in _flat(self.client) if _SECRET.search(name)]:
            raise ValueError(f"{secrets[0]} is a secret: put it in a file, and name that under [kafka.secret_files]")

    @classmethod
    def of(cls, home: Home) -> Self | None:
        kafka = settings(home, "kafka", cls)
        return kafka if kafka.brokers else None

    @property
    def consumed(self) -> dict[str, str | None]:
        """Each topic's kind."""
        return {topic: KINDS[kind] for kind, names in self.consume.items() for topic in _listed(names)}

    @property
    def published(self) -> list[str]:
        return [topic for topic in (self.decisions, self.alerts, self.dead_letters if self.consume else "") if topic]

    def properties(self, home: Home) -> Properties:
        """Beyond loopback there is TLS, unless the operator names another protocol."""
        brokers = _listed(self.brokers)
        local = all(re.sub(r":\d+$", "", broker).strip("[]") in LOOPBACK_NAMES for broker in brokers)
        own = _flat(self.client) | {
            name: secret_file(home.path / str(path)).read_text(encoding="utf-8-sig").rstrip("\r\n")
            for name, path in _flat(self.secret_files).items()
        }
        sasl = "sasl_" if any(name.startswith("sasl.") for name in own) else ""
        usual: Properties = {
            "client.id": "ringfence",
            "security.protocol": sasl + ("plaintext" if local else "ssl"),
            "topic.metadata.refresh.interval.ms": 10_000,  # or a new topic goes unseen for five minutes
            "enable.metrics.push": False,
            "log_level": 0,  # trouble shows in status, and is logged once
        }
        return usual | own | {"bootstrap.servers": ",".join(brokers)}


def _listed(names: str | list[str]) -> list[str]:
    return [name.strip() for name in (names.split(",") if isinstance(names, str) else names)]


def _flat(table: dict[str, object], prefix: str = "") -> Properties:
    """TOML reads `sasl.username = …` with no quotes as a table within a table."""
    flat: Properties = {}
    for name, value in table.items():
        if isinstance(value, dict):
            flat |= _flat(value, f"{prefix}{name}.")
        else:
            flat[prefix + name] = value if isinstance(value, int) else str(value)
    return flat
