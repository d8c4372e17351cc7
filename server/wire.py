"""Between protobuf messages and the product's own types."""

from collections.abc import Callable
from typing import Any

import grpc
import msgspec
from google.protobuf.message import Message
from google.protobuf.timestamp_pb2 import Timestamp

from ..core import clock, money
from ..core.cards import CardHasher
from ..core.errors import Conflict, Forbidden, InvalidInput, NotFound, Overloaded, RingfenceError, Unavailable
from ..core.events import Event, Label, Profile, Session, event_name
from ..core.fields import Micros
from ..proto import ringfence_pb2 as pb

MOST_PER_CALL = 5_000
LARGEST_MESSAGE = 64 * 2**20
_LONGEST_ERROR = 2_000
_CODES: dict[type[RingfenceError], grpc.StatusCode] = {
    InvalidInput: grpc.StatusCode.INVALID_ARGUMENT,
    Conflict: grpc.StatusCode.ALREADY_EXISTS,
    NotFound: grpc.StatusCode.NOT_FOUND,
    Forbidden: grpc.StatusCode.PERMISSION_DENIED,
    Overloaded: grpc.StatusCode.RESOURCE_EXHAUSTED,
    Unavailable: grpc.StatusCode.UNAVAILABLE,
}
_ERRORS: dict[str, Callable[[str], RingfenceError]] = {code.name: kind for kind, code in _CODES.items()}
_ERRORS |= {
    "INVALID_ARGUMENT": lambda message: InvalidInput(*message.partition(": ")[::2]),
    "UNAUTHENTICATED": Forbidden,
    "DEADLINE_EXCEEDED": Unavailable,
}


def code_of(error: RingfenceError) -> grpc.StatusCode:
    return next((code for kind, code in _CODES.items() if isinstance(error, kind)), grpc.StatusCode.FAILED_PRECONDITION)


def message_of(error: RingfenceError, cards: CardHasher) -> str:
    return cards.scrub(str(error))[:_LONGEST_ERROR]


def error_from(code: str, message: str) -> RingfenceError:
    return _ERRORS.get(code, RingfenceError)(message)


def fields_of(message: Message) -> dict[str, Any]:
    """What the intake reads."""
    return {
        field.name: Micros(value.seconds * clock.SECOND + value.nanos // 1000)
        if isinstance(value, Timestamp)
        else fields_of(value)
        if isinstance(value, Message)
        else value
        for field, value in message.ListFields()
    }


def to_message[Value](kind: Callable[..., Value], struct: msgspec.Struct) -> Value:
    return kind(**msgspec.to_builtins(struct))


def to_plain(message: Message) -> dict[str, Any]:
    """Absent optional fields become None."""
    plain: dict[str, Any] = {}
    for field in message.DESCRIPTOR.fields:
        value = getattr(message, field.name)
        if field.is_repeated:
            value = [to_plain(item) for item in value] if field.message_type else list(value)
        elif field.has_presence:
            value = None if not message.HasField(field.name) else to_plain(value) if field.message_type else value
        plain[field.name] = value
    return plain


def from_message[Value](kind: type[Value], message: Message) -> Value:
    return msgspec.convert(to_plain(message), kind)


def event_message(event: Event) -> pb.Event:
    fields: dict[str, Any] = msgspec.structs.asdict(event)
    time = None if fields.pop("stamped") else clock.to_datetime(event.time)
    del fields["time"]
    for name in ("ring", "base_minor", "base_currency", "unrated"):
        fields.pop(name, None)
    if isinstance(event, Profile):
        fields["opened_at"] = None if event.opened_at is None else clock.to_datetime(event.opened_at)
    else:
        fields["reported_at" if isinstance(event, Label) else "time"] = time
    if (minor := fields.pop("amount_minor", None)) is not None:
        fields["amount"] = money.to_text(minor, fields["currency"])
    if isinstance(event, Session):
        fields["biometrics"] = msgspec.json.encode(event.biometrics).decode()
    wrapped: dict[str, Any] = {event_name(event): fields}
    return pb.Event(**wrapped)
