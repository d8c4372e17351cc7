"""Turns batches of history into the files of Neo4j's bulk importer.

The importer gets the steps that only create or add up. The others become `:Pending` nodes, which Cypher runs later.
"""

import base64
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
import pyarrow as pa
from pyarrow import compute, csv

from ..core.errors import RingfenceError
from . import schema
from .batch import Batch, Step, step_statement
from .schema import ENTITIES, Properties

ARRAY_DELIMITER = "\x1f"
_ROWS_PER_STATEMENT = 2_000
_MOST_COLUMNS, _LONGEST_KEY = 500, 4_000
_KEYS = {key for _, key in (*schema.UNIQUE, *schema.INDEXED)}
_PLAIN_NAME = re.compile(r"\w([\w ./-]*\w)?")
_ODD_TEXT = r"[\x00-\x1f\x{ffff}]"  # the importer takes U+FFFF for the end of its file
_MOMENT = pa.timestamp("us", "UTC")
_TYPES = {pa.string(): "string", pa.int64(): "long", pa.float64(): "double", pa.bool_(): "boolean", _MOMENT: "datetime"}
_SUMMED = ("merge_entities", "merge_uses", "merge_customers", "sum_payments", "sum_accesses")
_SPAN = {"count": "sum", "first": "min", "last": "max"}

pc: Any = compute  # its functions are made at run time
Columns = dict[str, Any]


class Unfit(RingfenceError):
    """The importer cannot write this history as Cypher would."""


@dataclass
class Part:
    """What one batch leaves besides its files."""

    options: list[str] = field(default_factory=list)  # for the importer, naming the files
    to_sum: dict[tuple[str, str], pa.Table] = field(default_factory=dict)
    completions: list[str] = field(default_factory=list)  # of properties that the files cannot hold
    remaining: list[str] = field(default_factory=list)


def _packed(step: Step, rows: Sequence[Any]) -> list[str]:
    parts = (rows[start : start + _ROWS_PER_STATEMENT] for start in range(0, len(rows), _ROWS_PER_STATEMENT))
    return [base64.b64encode(msgspec.msgpack.encode((step, part))).decode() for part in parts]


def pending_statement(packed: str) -> tuple[str, list[Any]]:
    step, rows = msgspec.msgpack.decode(base64.b64decode(packed), type=tuple[Step, list[Any]])
    return step_statement(step), rows


def _table(rows: Sequence[Properties]) -> pa.Table:
    """Unlike `from_pylist`, with the names of all rows."""
    return pa.Table.from_struct_array(pa.array(rows))


def _is_odd(name: str, values: Any) -> Any:
    """Which values would not come through a file unchanged. None if all would."""
    if pa.types.is_null(values.type):
        return None
    if not _PLAIN_NAME.fullmatch(name):
        return values.is_valid()
    if pa.types.is_list(values.type):
        texts = values.cast(pa.list_(pa.string()))
        # It trims the items of an array, and drops empty ones.
        odd = pc.match_substring_regex(pc.binary_join(texts, "|"), rf"{_ODD_TEXT}|(^|\|)(\s|\||$)|\s(\||$)")
    elif pa.types.is_string(values.type):
        odd = pc.match_substring_regex(values, _ODD_TEXT)
    else:
        return None
    return odd if pc.any(odd).as_py() else None


class _Folder:
    def __init__(self, path: Path) -> None:
        self._path, self.options = path, list[str]()
        path.mkdir()

    def nodes(self, labels: str, space: str, ids: Any, properties: Columns) -> None:
        self._write(f"--nodes={labels}", {f":ID({space})": ids}, properties)

    def relationships(self, type: str, start: tuple[str, Any], end: tuple[str, Any], **properties: Any) -> None:
        ends = {f":START_ID({start[0]})": start[1], f":END_ID({end[0]})": end[1]}
        self._write(f"--relationships={type}", ends, properties)

    def _write(self, option: str, ids: Columns, properties: Columns) -> None:
        columns = dict(ids)
        for name, values in properties.items():
            if values.null_count < len(values):
                heading, text = self._column(name, values)
                columns[heading] = text
        if len(table := pa.table(columns)):
            path = self._path / f"{len(self.options)}.csv"
            with path.open("wb") as file:
                file.write(",".join(columns).encode() + b"\n")
                csv.write_csv(table, file, csv.WriteOptions(include_header=False))
            self.options.append(f"{option}={self._path.name}/{path.name}")

    @staticmethod
    def _column(name: str, values: Any) -> tuple[str, Any]:
        if pa.types.is_list(values.type):
            joined = pc.binary_join(values.cast(pa.list_(pa.string())), ARRAY_DELIMITER)
            return f"{name}:{_TYPES[values.type.value_type]}[]", joined
        heading = f"{name}:{_TYPES[values.type]}"
        if values.type == _MOMENT:
            text = values.cast(pa.timestamp("us")).cast(pa.string())
            return heading, pc.binary_join_element_wise(pc.replace_substring(text, " ", "T"), "Z", "")
        if name in _KEYS and values.type == pa.string() and pc.max(pc.binary_length(values)).as_py() > _LONGEST_KEY:
            raise Unfit(f"a {name} is too long to index")
        return heading, values


def _settle(steps: dict[Step, list[Any]]) -> list[tuple[int, int]]:
    """A `settled` changes only its payment's status. Returns the pairs of seqs, for those whose payment is here."""
    payments = {
        (row["properties"]["transactionId"], row["properties"]["source"]): row["properties"]
        for step, rows in steps.items()
        if step.name == "create_payments"
        for row in rows
    }
    waiting, settled, pairs = [], [], []
    for row in steps.get(outcomes := Step("create_events", "Outcome:Waiting"), ()):
        outcome = row["properties"]
        if outcome["status"] == "settled" and (payment := payments.get((outcome["transactionId"], outcome["source"]))):
            payment["status"] = "settled"
            pairs.append((outcome["seq"], payment["seq"]))
            settled.append(row)
        else:
            waiting.append(row)
    steps[outcomes], steps[Step("create_events", "Outcome")] = waiting, settled
    return pairs


def _write_events(folder: _Folder, labels: str, rows: list[Any], part: Part) -> pa.Table:
    table, left_out = _table([row["properties"] for row in rows]), defaultdict[int, Properties](dict)
    if table.num_columns > _MOST_COLUMNS:
        raise Unfit(f"the events have over {_MOST_COLUMNS} different attributes")
    columns = {"date": pa.array([row["time"] for row in rows], _MOMENT)}
    for name in table.column_names:
        columns[name] = values = table[name].combine_chunks()
        if (odd := _is_odd(name, values)) is not None:
            columns[name] = pc.if_else(odd, None, values)
            for at in pc.indices_nonzero(odd).to_pylist():
                left_out[rows[at]["properties"]["seq"]][name] = rows[at]["properties"][name]
    folder.nodes(f"{labels}:Event", "Event", table["seq"], columns)
    part.completions += _packed(Step("complete_events"), list(left_out.items()))
    return table


def _write_parties(folder: _Folder, step: Step, payments: pa.Table) -> None:
    if "payer" in payments.column_names:
        known = payments.select(["payer", "seq"]).drop_null()
        folder.relationships("PERFORMS", ("account", known["payer"]), ("Event", known["seq"]))
    if step.detail in payments.column_names:
        known = payments.select(["seq", step.detail]).drop_null()
        folder.relationships("BENEFITS_TO", ("Event", known["seq"]), (step.kind, known[step.detail]))


def write_part(batch: Batch, path: Path) -> Part:
    """The batch has no decisions and no threat intelligence."""
    steps, folder, part = dict(batch.steps()), _Folder(path), Part()
    if pairs := _settle(steps):
        outcomes, payments = zip(*pairs, strict=True)
        folder.relationships("ABOUT", ("Event", pa.array(outcomes)), ("Event", pa.array(payments)))
    # Every node will be there before Cypher runs, so only what a label or an outcome names needs another look.
    named = {
        row["properties"].get("subjectId") or row["properties"]["transactionId"]
        for step, rows in steps.items()
        if step.name == "create_events" and step.kind in ("Label", "Label:Waiting", "Outcome:Waiting")
        for row in rows
    }
    for step, rows in steps.items():
        if not rows:
            continue
        if step.name == "create_events":
            _write_events(folder, step.kind, rows, part)
        elif step.name == "create_payments":
            _write_parties(folder, step, _write_events(folder, "Transaction", rows, part))
        elif step.name == "connect_events":
            ends = _table(rows)
            folder.relationships(step.detail, ("Event", ends["seq"]), (step.kind, ends["id"]))
        elif step.name in _SUMMED:
            part.to_sum[step.name, step.kind] = (
                pa.table({"id": rows}) if step.name == "merge_entities" else _table(rows)
            )
        elif step.name == "revise_payments":
            part.remaining += _packed(step, [id for id in rows if id in named])
        elif step.name == "judge_sessions":
            part.remaining += _packed(step, [row for row in rows if row["id"] in named])
        else:
            part.remaining += _packed(step, rows)
    part.options = folder.options
    return part


def _summed(table: pa.Table, keys: list[str], ways: dict[str, str]) -> Columns:
    ways = {name: way for name, way in ways.items() if name in table.column_names and table[name].type != pa.null()}
    sums = table.group_by(keys, use_threads=False).aggregate(list(ways.items()))  # one thread keeps the order
    columns = {key: sums[key] for key in keys} | {name: sums[f"{name}_{way}"] for name, way in ways.items()}
    return columns | {name: columns[name].cast(_MOMENT) for name in ("first", "last", "time") if name in columns}


def _write_sums(folder: _Folder, step: str, kind: str, table: pa.Table) -> None:
    if step == "merge_entities":
        sums = _summed(table, ["id"], {"lastFour": "max"})
        if _is_odd("id", ids := sums.pop("id")) is not None:
            raise Unfit(f"the id of a {kind} has a control character")
        folder.nodes(ENTITIES[kind].label, kind, ids, {ENTITIES[kind].key: ids} | sums)
    elif step == "merge_uses":
        sums = _summed(table, ["account", "id"], {"time": "min"})
        folder.relationships("USES", ("account", sums["account"]), (kind, sums["id"]), since=sums["time"])
    elif step == "merge_customers":
        sums = _summed(table, ["customer", "account"], {})
        folder.relationships("HAS_ACCOUNT", ("customer", sums["customer"]), ("account", sums["account"]))
    elif step == "sum_accesses":
        sums = _summed(table, ["employee", "id"], _SPAN)
        folder.relationships("ACCESSED", ("employee", sums.pop("employee")), (kind, sums.pop("id")), **sums)
    else:
        table = table.append_column("amount", table["amountMinor"].cast(pa.float64(), safe=False))
        ways = {"amountMinor": "sum", "amount": "sum", "minorUnits": "last", "rate": "last", "baseCurrency": "last"}
        sums = _summed(table, ["payer", "payee", "currency"], _SPAN | ways)
        if pc.max(sums["amount"]).as_py() > 2**62:
            raise Unfit("a sum of amounts is too large")
        sums["amount"] = pc.divide(sums["amountMinor"].cast(pa.float64(), safe=False), sums.pop("minorUnits"))
        folder.relationships("PAID", ("account", sums.pop("payer")), (kind, sums.pop("payee")), **sums)


def write_whole(parts: Iterable[Part], path: Path, journal_id: str, through: int) -> list[str]:
    """Writes what spans the parts. Returns the importer's options for all files, named from their folders' parent."""
    folder, whole, tables = _Folder(path), Part(), defaultdict(list)
    for part in parts:
        whole.options += part.options
        whole.completions += part.completions
        whole.remaining += part.remaining
        for key, table in part.to_sum.items():
            tables[key].append(table)
    for uses in tables.get(("merge_uses", "card"), ()):
        tables["merge_entities", "card"].append(uses.select(["id", "lastFour"]))
    for (step, kind), own in tables.items():
        _write_sums(folder, step, kind, pa.concat_tables(own, promote_options="default"))
    # The cursor stays at 0 until the last pending statement has run.
    pending = [*whole.completions, *whole.remaining]
    stamp = {"journalId": journal_id, "schemaVersion": schema.VERSION, "cursor": 0 if pending else through}
    folder.nodes("Ringfence", "Ringfence", [0], {name: pa.array([value]) for name, value in stamp.items()})
    numbers, cursors = pa.array(range(len(pending))), [0] * (len(pending) - 1) + [through]
    if pending:
        columns = {"number": numbers, "step": pa.array(pending), "cursor": pa.array(cursors)}
        folder.nodes("Pending", "Pending", numbers, columns)
    return whole.options + folder.options
