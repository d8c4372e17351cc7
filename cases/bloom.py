"""A Bloom Perspective, made from the schema and the query library. Its shape is that of a Bloom 2.7 export."""

import re
import uuid
from typing import Any

from ..graph import schema
from ..graph.drawing import COLOURS, OTHER_COLOUR
from .library import Query, library

_CREATED_AT = 1_767_225_600_000  # fixed, so that the same release writes the same file
_RISK_COLOURS = {"minColor": "#A5D6A7", "midColor": "#FFB74D", "maxColor": "#C62828"}
_RISK_BANDS = ((80, "#C62828", 2), (50, "#EF6C00", 1.5), (20, "#FFB74D", 1))  # above, colour, size
_DATA_TYPES = {"text": "String", "integer": "Integer", "number": "Float", "time": "String"}
# The node that a parameter names.
_ANCHORS = {"account": "Account", "ring": "Ring", "id": "Transaction"}
_PARAMETER = re.compile(r"\$(\w+)")


def _id(name: str) -> str:
    return str(uuid.uuid5(uuid.NAMESPACE_OID, f"ringfence {name}"))


def _as_paths(query: Query, imports: str, free: dict[str, str]) -> str:
    """The library's own text, returning its paths alone. Parameters that are not `free` take their defaults."""
    body = "\n".join(line for line in query.cypher.splitlines() if not line.startswith("//"))
    body = _PARAMETER.sub(lambda match: free.get(match[1]) or query.parameters[match[1]].default or "null", body)
    return f"CALL ({imports}) {{\n{body}\n}}\nUNWIND graph AS path RETURN path"


def _search_phrase(number: int, query: Query) -> dict[str, Any]:
    names = _PARAMETER.findall(query.phrase)
    return {
        "name": query.question,
        "id": f"tmpl:{_CREATED_AT + number}",
        "createdAt": _CREATED_AT,
        "text": query.phrase,
        "cypher": _as_paths(query, "", {name: f"${name}" for name in names}),
        "isUpdateQuery": None,
        "params": [
            {
                "name": f"${name}",
                "dataType": _DATA_TYPES[query.parameters[name].kind],
                "collapsed": False,
                "suggestionLabel": _ANCHORS.get(name),
                "suggestionProp": schema.CAPTIONS.get(_ANCHORS.get(name, "")),
                "suggestionBoolean": False,
                "cypher": None,
            }
            for name in names
        ],
        "hasCypherErrors": False,
    }


def _scene_action(query: Query, anchor: str) -> dict[str, Any]:
    label = _ANCHORS[anchor]
    free = {anchor: f"selected.{schema.CAPTIONS[label]}", "source": "selected.source"}
    selection = f"MATCH (selected:{label}) WHERE elementId(selected) IN $nodes\n"
    return {
        "name": re.sub(r"(ring |payment )?\$\w+", "the selection", query.phrase).capitalize(),
        "id": _id(query.name),
        "createdAt": _CREATED_AT,
        "cypher": selection + _as_paths(query, "selected", free),
        "isUpdateQuery": None,
        "categories": [_category_id(label)],
        "relationshipTypes": None,
        "hasCypherErrors": False,
    }


def _category_id(label: str) -> int:
    return list(schema.CAPTIONS).index(label) + 1


def _risk_rule(number: int, risk: str, above: int, colour: str, size: float) -> dict[str, Any]:
    return {
        "id": f"rule:{_CREATED_AT + number}",
        "type": "single",
        "basedOn": f"{risk}_number",
        "condition": "greater-than",
        "conditionValue": str(above),
        "color": colour,
        "size": size,
        "applyColor": True,
        "applySize": True,
        "applyCaption": False,
        "captionKeys": [],
        **_RISK_COLOURS,
        "minSize": 1,
        "maxSize": 2,
        "minPoint": "unprocessed",
        "maxPoint": "unprocessed",
        "rangeValue": None,
        "valuesMapper": [],
        "existingValues": [],
        "isTimeZoneConvertEnabled": False,
        "selectedTimeZone": "Z",
    }


def _properties(label: str) -> dict[str, str]:
    return {schema.CAPTIONS[label]: "string"} | schema.SHOWN_PROPERTIES.get(label, {})


def _category(label: str) -> dict[str, Any]:
    risk = next((name for name in ("riskScore", "score") if name in _properties(label)), None)
    rules = [_risk_rule(10 * _category_id(label) + at, risk, *band) for at, band in enumerate(_RISK_BANDS) if risk]
    return {
        "id": _category_id(label),
        "name": label,
        "labels": [label],
        "properties": [{"name": name, "exclude": False, "dataType": kind} for name, kind in _properties(label).items()],
        "createdAt": _CREATED_AT,
        "lastEditedAt": _CREATED_AT,
        "color": COLOURS.get(label, OTHER_COLOUR),
        "size": 0.5 if label == "Transaction" else 1,
        "icon": "no-icon",
        "captionKeys": ["amount" if label == "Transaction" else schema.CAPTIONS[label]],
        "styleRules": rules,
    }


def _described(owner: str, properties: dict[str, str]) -> list[dict[str, str]]:
    return [{"propertyKey": name, "type": owner, "dataType": kind} for name, kind in properties.items()]


def _relationship(name: str) -> dict[str, Any]:
    properties = schema.SHOWN_PROPERTIES.get(name, {})
    return {
        "id": name,
        "name": name,
        "properties": _described(name, properties),
        "color": OTHER_COLOUR,
        "size": 2 if name == "PAID" else 1,
        "captionKeys": list(properties)[:1] or ["0_REL_TYPE_CAPTION_KEY"],
    }


def perspective() -> dict[str, Any]:
    queries = list(library().values())
    return {
        "name": "Ringfence",
        "id": _id("perspective"),
        "version": "2.7.0",
        "createdAt": _CREATED_AT,
        "lastEditedAt": _CREATED_AT,
        "categories": [_category(label) for label in schema.CAPTIONS],
        "labels": {label: _described(label, _properties(label)) for label in schema.CAPTIONS},
        "relationshipTypes": [_relationship(name) for name in schema.RELATIONSHIPS],
        "palette": {"colors": list(dict.fromkeys(COLOURS.values())), "currentIndex": 0},
        "templates": [_search_phrase(number, query) for number, query in enumerate(queries)],
        "sceneActions": [
            _scene_action(query, name) for query in queries for name in _ANCHORS if f"${name}" in query.phrase
        ],
        "hiddenRelationshipTypes": ["ABOUT"],
        "hiddenCategories": [],
        "hideUncategorisedData": True,
        "isAuto": False,
        "parentPerspectiveId": False,
        "metadata": {
            "pathSegments": [
                {"source": source, "relationshipType": name, "target": target}
                for name, (sources, targets) in schema.RELATIONSHIPS.items()
                for source in sources.split()
                for target in targets.split()
            ],
            "indexes": [
                {"label": label, "type": "native", "propertyKeys": [{"key": key, "metadataProp": False}]}
                for label, key in (*schema.UNIQUE, *schema.INDEXED)
                if label in schema.CAPTIONS
            ],
            "stats": {"labels": {}, "relationshipTypes": {}},
        },
    }
