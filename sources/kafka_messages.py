"""From a Kafka message to an event, or else to a dead letter."""

import json
import re
from typing import Any

from google.protobuf import json_format
from google.protobuf.message import DecodeError

from ..core.cards import CardHasher
from ..core.errors import InvalidInput
from ..proto import ringfence_pb2 as pb
from ..proto.from_json import UNREADABLE, from_json, plain_json

LARGEST_MESSAGE = 8 * 2**20
_LONGEST_COPY = 64_000  # even escaped, within a broker's usual 1 MB
_LONGEST_CAUSE = 2_000
_CARD = re.compile(r"(\w*_)?(card|pan)(_?(number|num|no))?", re.IGNORECASE)
_NEVER_KEPT = re.compile(
    r"cv[vc]2?|track_?\w*|pin(_?block)?|pass(word|code)|typed\w*|keys?|key_?strokes?", re.IGNORECASE
)


def _decode(content: bytes, kind: str | None, format: str) -> Any:
    message: Any = type(getattr(pb.Event(), kind)) if kind else pb.Event
    return from_json(message, content) if format == "json" else message.FromString(content)


def read_event(content: bytes | None, kind: str | None, format: str) -> pb.Event:
    if not content or len(content) > LARGEST_MESSAGE:
        raise InvalidInput("message", f"is empty, or larger than {LARGEST_MESSAGE // 2**20} MB")
    try:
        message = _decode(content, kind, format)
    except (*UNREADABLE, DecodeError) as error:
        raise InvalidInput("message", f"is no {kind or 'event'} in {format}: {error}") from None
    return pb.Event(**{kind: message}) if kind else message


def dated(event: pb.Event, milliseconds: int) -> pb.Event:
    """An event with no time takes its message's, so that reading it again gives the same event.

    One with an empty id is left to be refused: its sender's retry could not be told from a new event.
    """
    if (kind := event.WhichOneof("event")) is None or milliseconds <= 0:
        return event
    body, field = getattr(event, kind), "reported_at" if kind == "label" else "time"
    if not hasattr(body, field) or body.HasField(field) or getattr(body, "id", None) == "":
        return event
    (copy := pb.Event()).CopyFrom(event)
    moment = getattr(getattr(copy, kind), field)
    moment.seconds, moment.nanos = milliseconds // 1000, milliseconds % 1000 * 1_000_000
    return copy


def dead_letter(
    content: bytes | None, kind: str | None, format: str, cause: str, place: dict[str, Any], cards: CardHasher
) -> bytes:
    """Cards become the hashes that Ringfence knows them by, so a corrected message can be sent again."""
    content = content or b""
    try:
        fields = (
            plain_json(content)
            if format == "json"
            else json_format.MessageToDict(_decode(content, kind, format), preserving_proto_field_name=True)
        )
        copy = {"message": _scrubbed(fields, cards)} if len(content) <= _LONGEST_COPY else {}
    except (*UNREADABLE, DecodeError):
        # In bytes of unknown shape a card could be spelled in any way, but not without digits.
        copy = {"unreadable": re.sub(r"\d", "#", content[:_LONGEST_COPY].decode(errors="replace"))}
    cause = _scrubbed(cause.encode(errors="replace").decode(), cards)[:_LONGEST_CAUSE]
    return json.dumps(place | {"error": cause} | copy).encode()


def _scrubbed(value: Any, cards: CardHasher, name: str = "") -> Any:
    if _NEVER_KEPT.fullmatch(name):
        return None
    if isinstance(value, dict):
        is_card = str(value.get("kind")).strip().lower() == "card"  # a link
        return {
            _scrubbed(key, cards): _scrubbed(item, cards, "card" if is_card and key == "value" else key)
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [_scrubbed(item, cards, name) for item in value]
    if not isinstance(value, str) or not value:
        return value
    return cards.token(value) if _CARD.fullmatch(name) else cards.scrub(value)
