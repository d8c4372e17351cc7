"""Reads the JSON form of a request's message."""

import json
from typing import Any

from google.protobuf import json_format
from google.protobuf.message import Message

UNREADABLE = (ValueError, RecursionError, json_format.Error)


def plain_json(content: bytes | bytearray) -> Any:
    """Numbers stay text, so that an amount keeps every digit."""
    return json.loads(content, parse_float=str, parse_int=str)


def from_json[Kind: Message](kind: type[Kind], content: bytes | bytearray) -> Kind:
    """Raises one of `UNREADABLE`."""
    if not isinstance(fields := plain_json(content), dict):
        raise ValueError("must be a JSON object")
    return json_format.ParseDict(fields, kind())
