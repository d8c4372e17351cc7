"""Everything that can change a score, as it is journaled. Field names are a stored format."""

import re
from functools import cache
from typing import ClassVar

import msgspec
import xxhash

from .errors import Conflict

DEFAULT_SOURCE = "default"
CREDENTIAL_KINDS = ("card", "device", "ip", "phone", "email", "address")
LISTED_KINDS = ("account", "merchant", "card", "device", "ip")
OUTCOMES = ("settled", "declined", "reversed", "refunded", "step_up_passed", "step_up_failed")
INCUMBENT_ATTRIBUTE = "incumbent_action"  # never learned from: it goes when the incumbent does
# In these frauds the payer is the victim, so a label taints the payee alone.
VICTIM_FRAUD_TYPES = ("scam", "takeover", "stolen_card")

# The intake works these out. A repeat may get others, by newer rates, and is still the same event.
VALUATION = ("base_minor", "base_currency", "unrated")


class Base(msgspec.Struct, kw_only=True, omit_defaults=True, gc=False, tag=True, tag_field="event"):
    rank: ClassVar[int] = 0  # the order among events of the same time
    time: int
    stamped: bool = False  # the sender gave no time, so this is the time of arrival

    def key(self) -> str:
        """Two events with one key are the same event. By default, the content is the identity."""
        return f"{type(self).__name__}\n{xxhash.xxh3_128_hexdigest(msgspec.json.encode(self, order='sorted'))}"


class Identified(Base, kw_only=True):
    """An event that its sender names. A repeat may leave optional fields out, but not change them."""

    essential: ClassVar[tuple[str, ...]] = ()
    id: str
    source: str = DEFAULT_SOURCE

    def key(self) -> str:
        return id_key(type(self), self.source, self.id)

    def conflict_with(self, stored: Base) -> Conflict | None:
        field = self._contradicted_field(stored)
        return Conflict(f"id: {self.id!r} is already stored with another {field}") if field else None

    def _contradicted_field(self, stored: Base) -> str | None:
        for field in self.__struct_fields__:
            new, old = getattr(self, field), getattr(stored, field)
            if new == old or field in ("stamped", *VALUATION) or (field == "time" and (self.stamped or stored.stamped)):
                continue
            if isinstance(new, dict):
                if any(old.get(name, value) != value for name, value in new.items()):
                    return field
            elif field in self.essential or (new is not None and old is not None):
                return field.removesuffix("_minor")
        return None


class Label(Base, kw_only=True):
    subject: str
    id: str
    fraud: bool
    fraud_type: str | None = None
    author: str | None = None
    source: str = DEFAULT_SOURCE
    ring: str | None = None  # part of a verdict on this ring


class Profile(Base, kw_only=True):
    rank = 1
    account: str
    customer: str | None = None
    bank: str | None = None
    internal: bool | None = None
    opened_at: int | None = None


class Link(Base, kw_only=True):
    rank = 2
    account: str
    kind: str
    value: str


class Session(Identified, kw_only=True):
    rank = 3
    essential = ("account",)
    account: str
    channel: str | None = None
    device: str | None = None
    ip: str | None = None
    country: str | None = None
    latitude: float | None = None
    longitude: float | None = None
    attributes: dict[str, str] = {}
    biometrics: dict[str, list[float]] = {}  # derived measures, never keys or traces


class StaffSession(Identified, kw_only=True):
    """All that an employee did between logging in, at `time`, and out."""

    rank = 3
    essential = ("employee", "accounts", "systems")
    employee: str
    department: str | None = None
    role: str | None = None
    minutes: float | None = None
    megabytes: float | None = None
    amount_minor: int | None = None
    currency: str | None = None
    accounts: list[str] = []
    systems: list[str] = []
    base_minor: int | None = None
    base_currency: str | None = None
    unrated: bool = False


class Payment(Identified, kw_only=True):
    """Cash has one side only: a deposit has no payer, a withdrawal no payee or merchant."""

    rank = 4
    essential = ("payer", "payee", "merchant")
    amount_minor: int
    payer: str | None = None
    payee: str | None = None
    merchant: str | None = None
    currency: str | None = None
    type: str | None = None
    channel: str | None = None
    customer: str | None = None
    card: str | None = None
    device: str | None = None
    ip: str | None = None
    country: str | None = None
    latitude: float | None = None
    longitude: float | None = None
    category: str | None = None
    message: str | None = None
    attributes: dict[str, str] = {}
    base_minor: int | None = None  # the value of a foreign amount, by the rate of its day
    base_currency: str | None = None
    unrated: bool = False  # a foreign amount that had no rate

    @property
    def compared(self) -> tuple[int, str | None]:
        """The minor units and currency in which to add it to other payments."""
        return (self.amount_minor, self.currency) if self.base_minor is None else (self.base_minor, self.base_currency)


class Outcome(Base, kw_only=True):
    rank = 5
    id: str
    status: str
    amount: str | None = None  # of a partial reversal or refund, in the payment's currency
    source: str = DEFAULT_SOURCE

    def key(self) -> str:
        # Only partial amounts can rightly happen twice, and only their own times tell them apart.
        told_apart_by_time = self.amount is not None and not self.stamped
        return Base.key(self if told_apart_by_time else msgspec.structs.replace(self, time=0, stamped=False))

    @property
    def voids(self) -> bool:
        """No money moved in the end. This is final: another try is another payment."""
        return self.status in ("declined", "step_up_failed") or (self.status == "reversed" and self.amount is None)


class Rescore(Identified, kw_only=True):
    """Carries a decision on a payment or session that was stored before the engine scored it."""

    subject: str = "transaction"
    attempt: int = 0
    of: int | None = None  # the seq of the degraded answer that it looks at again

    def key(self) -> str:
        return f"{super().key()}\n{self.subject}\n{self.attempt}"


class Rebuild(Base, kw_only=True):
    """From here on, the state is that of the events up to `through` in time order, then the rest."""

    through: int
    since: int = 0  # payments and sessions from before this time are left out
    cause: str | None = None  # if not an import
    author: str | None = None


class ModelChange(Base, kw_only=True):
    version: str
    author: str | None = None


class PolicyChange(Base, kw_only=True):
    version: str
    text: str
    author: str
    note: str | None = None


class ListEdit(Base, kw_only=True):
    """Puts an account, merchant or credential on the block or allow list, or with no `list` takes it off."""

    kind: str
    value: str
    list: str | None = None
    expires_at: int | None = None
    reason: str | None = None
    author: str | None = None


class Fact(Base, kw_only=True):
    """Of threat intelligence. `time` is when it arrived, and no part of its identity."""

    source: str
    confidence: int  # 0-100
    tlp: str | None = None
    seen_at: int | None = None  # when its source last modified or published it
    valid_from: int | None = None
    valid_until: int | None = None
    revoked: bool = False

    def key(self) -> str:
        return Base.key(msgspec.structs.replace(self, time=0, stamped=False))


class Threat(Fact, kw_only=True):
    """A malware, actor, technique, report or the like. Its id begins with its type."""

    id: str
    type: str
    name: str
    aliases: list[str] = []
    external_id: str | None = None
    description: str | None = None
    intent: str | None = None
    warnings: list[str] = []  # what it says of the bank's own brand


class ThreatLink(Fact, kw_only=True):
    id: str
    head: str
    tail: str
    type: str


class Indicator(Fact, kw_only=True):
    """Of those with one id, the last seen stands. One id may have several values."""

    id: str
    kind: str
    value: str
    category: str
    severity: float  # 0-1
    report: str
    title: str  # the report's
    imitates: str | None = None  # the bank's own domain or brand

    @property
    def shown_title(self) -> str:
        """Decisions travel further than TLP:RED allows."""
        return "a TLP:RED report" if self.tlp == "red" else self.title


Scored = Payment | Session | StaffSession
Intel = Threat | ThreatLink | Indicator
Event = Scored | Intel | Link | Label | Outcome | Profile | Rescore | Rebuild | ModelChange | PolicyChange | ListEdit
# What gets a decision, by its name as a subject.
SUBJECTS: dict[str, type[Scored]] = {"transaction": Payment, "session": Session, "staff_session": StaffSession}
SUBJECT_NAMES = {kind: name for name, kind in SUBJECTS.items()}

encode_event = msgspec.msgpack.Encoder().encode
decode_event = msgspec.msgpack.Decoder(Event).decode


@cache
def kind_name(kind: type[Event]) -> str:
    return re.sub(r"(?<=.)(?=[A-Z])", "_", kind.__name__).lower()


def event_name(event: Event) -> str:
    return kind_name(type(event))


def id_key(kind: type[Identified], source: str, id: str) -> str:
    return f"{kind.__name__}\n{source}\n{id}"
