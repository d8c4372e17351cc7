"""The REST API's OpenAPI schemas: requests from the protobuf messages, and responses from the product's own types."""

from typing import Any

import msgspec
from google.protobuf.descriptor import Descriptor, FieldDescriptor

_SCALARS = {
    FieldDescriptor.CPPTYPE_STRING: "string",
    FieldDescriptor.CPPTYPE_BOOL: "boolean",
    FieldDescriptor.CPPTYPE_DOUBLE: "number",
    FieldDescriptor.CPPTYPE_FLOAT: "number",
}


class Problem(msgspec.Struct):
    code: str  # the gRPC status name
    message: str


def _of_message(message: Any) -> dict[str, Any]:
    if message.full_name == "google.protobuf.Timestamp":
        return {"type": "string", "format": "date-time"}
    properties = {}
    for field in message.fields:
        one: Any = (
            _of_message(field.message_type) if field.message_type else {"type": _SCALARS.get(field.cpp_type, "integer")}
        )
        if field.message_type and field.message_type.GetOptions().map_entry:
            properties[field.name] = {"type": "object", "additionalProperties": one["properties"]["value"]}
        else:
            properties[field.name] = {"type": "array", "items": one} if field.is_repeated else one
    return {"type": "object", "properties": properties, "additionalProperties": False}


class Schemas:
    def __init__(self) -> None:
        self.components: dict[str, Any] = {}

    def operation(self, takes: Any, gives: Any) -> dict[str, Any]:
        """`gives` is a type, or the media type of a text."""
        content = {gives: {"schema": {"type": "string"}}} if isinstance(gives, str) else self._content(gives)
        problem = {"description": "Why not. 429 and 503 are worth a retry", "content": self._content(Problem)}
        operation: dict[str, Any] = {
            "responses": {"200": {"description": "OK", "content": content}, "default": problem}
        }
        return operation | ({"requestBody": {"required": True, "content": self._content(takes)}} if takes else {})

    def _content(self, kind: Any) -> dict[str, Any]:
        if isinstance(message := getattr(kind, "DESCRIPTOR", None), Descriptor):
            return {"application/json": {"schema": _of_message(message)}}
        (schema,), components = msgspec.json.schema_components([kind], ref_template="#/components/schemas/{name}")
        self.components |= components
        return {"application/json": {"schema": schema}}
