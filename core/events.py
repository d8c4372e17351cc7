"""Everything that can change a score, as it is journaled. Field names are a stored format."""

from typing import ClassVar

import msgspec
import xxhash

from .errors import Conflict

DEFAULT_SOURCE = "default"
CREDENTIAL_KINDS = ("card", "device", "ip", "phone", "email", "address")
LISTED_KINDS = ("account", "merchant", "card", "device", "ip")
OUTCOMES = ("settled", "declined", "reversed", "refunded", "step_up_passed", "step_up_failed")
# In these frauds the payer is the victim, so a label taints the payee alone.
VICTIM_FRAUD_TYPES = ("scam", "takeover", "stolen_card")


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
            if new == old or field == "stamped" or (field == "time" and (self.stamped or stored.stamped)):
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
    """Carries a decision on a payment that was stored before it was scored."""

    attempt: int = 0

    def key(self) -> str:
        return f"{super().key()}\n{self.attempt}"


class Rebuild(Base, kw_only=True):
    """From here on, the state is that of the events up to `through` in time order, then the rest."""

    through: int


class ModelChange(Base, kw_only=True):
    version: str


class ListEdit(Base, kw_only=True):
    """Puts an account, merchant or credential on the block or allow list, or with no `list` takes it off."""

    kind: str
    value: str
    list: str | None = None
    expires_at: int | None = None
    reason: str | None = None
    author: str | None = None


Event = Payment | Link | Session | Label | Outcome | Profile | Rescore | Rebuild | ModelChange | ListEdit

encode_event = msgspec.msgpack.Encoder().encode
decode_event = msgspec.msgpack.Decoder(Event).decode


def id_key(kind: type[Identified], source: str, id: str) -> str:
    return f"{kind.__name__}\n{source}\n{id}"
