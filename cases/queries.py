"""Runs a library query, or any Cypher that only reads the graph."""

import itertools
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from neo4j.graph import Node, Path, Relationship

from ..core.errors import Forbidden
from ..graph.store import Store
from .library import library

MOST_ROWS = 100_000
TIMEOUT_S = 60.0
_REACHES_OUT = re.compile(r"LoadCSV|LOAD CSV|Terminate")
_QUALIFIED_CALL = re.compile(r"((?:\w+\.)+\w+)\(")
_HARMLESS_CALL = re.compile(
    r"db\.(schema\.\w+|labels|relationshipTypes|propertyKeys)|((local)?(date)?(time)?|duration|point|vector\.similarity)\.\w+"
)


class Answer(NamedTuple):
    rows: list[dict[str, Any]]
    cuts: list[str]  # how a hub or a limit shortened the answer
    elements: list[Node | Relationship]


def run_query(store: Store, name: str, given: Mapping[str, object], *, to_draw: bool = False) -> Answer:
    query = library()[name]
    records = _records(store, query.cypher if to_draw else query.without_paths, query.arguments(given), check=False)
    rows = [
        {name: plain_value(value) for name, value in record.items() if name not in ("graph", "cut")}
        for record in records
    ]
    # A search that was cut short and found nothing still gives one row, to say so.
    rows = [row for row in rows if any(value not in (None, []) for value in row.values())]
    cuts = list(dict.fromkeys(record["cut"] for record in records if record["cut"]))
    return Answer(rows, cuts, list(_elements([record["graph"] for record in records])))


def run_cypher(store: Store, cypher: str, parameters: Mapping[str, Any]) -> Answer:
    records = _records(store, cypher, parameters, check=True)
    cuts = [f"Only the first {MOST_ROWS:,} rows are shown."] * (len(records) > MOST_ROWS)
    return Answer([plain_value(record) for record in records[:MOST_ROWS]], cuts, list(_elements(records[:MOST_ROWS])))


def _records(store: Store, cypher: str, parameters: Mapping[str, Any], *, check: bool) -> list[dict[str, Any]]:
    with store.transaction(timeout_s=TIMEOUT_S) as transaction:
        if check:
            _require_read_only(transaction.run(f"EXPLAIN {cypher}", dict(parameters)).consume())
        result = transaction.run(cypher, dict(parameters))
        return [dict(record.items()) for record in itertools.islice(result, MOST_ROWS + 1)]


def _require_read_only(summary: Any) -> None:
    """Judges Neo4j's own plan, in which comments, case and escapes are already gone."""
    if summary.query_type != "r":
        raise Forbidden("ringfence query only reads. To write, use the log-in from: ringfence neo4j info")
    steps = [summary.plan]
    while steps:
        step = steps.pop()
        steps += step.get("children", [])
        text = f"{step['operatorType']} {step['args'].get('Details', '')}".replace("`", "")
        if _REACHES_OUT.search(text) or not all(map(_HARMLESS_CALL.fullmatch, _QUALIFIED_CALL.findall(text))):
            raise Forbidden("ringfence query reads the graph only: it loads no files or URLs, and calls no plugins")


def plain_value(value: Any) -> Any:
    if isinstance(value, Node):
        return {"labels": sorted(value.labels), **plain_value(dict(value))}
    if isinstance(value, Relationship):
        return {"type": value.type, **plain_value(dict(value))}
    if isinstance(value, Path):
        steps = itertools.chain.from_iterable(zip(value.relationships, value.nodes[1:], strict=True))
        return plain_value([value.start_node, *steps])
    if hasattr(value, "iso_format"):
        return re.sub(r"\.0+(?=[+-]|$)|(?<=\.\d{6})000", "", value.iso_format()).replace("+00:00", "Z")
    if isinstance(value, dict):
        return {name: plain_value(item) for name, item in value.items()}
    return [plain_value(item) for item in value] if isinstance(value, list | tuple) else value


def _elements(value: Any) -> Iterator[Node | Relationship]:
    if isinstance(value, Node | Relationship):
        yield value
    elif isinstance(value, Path):
        yield from (*value.nodes, *value.relationships)
    elif isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _elements(item)
