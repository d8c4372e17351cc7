"""Trains on the past, and scores the rest as the live service would have."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from scipy.special import expit

from ..core import clock
from ..core.decision import ACTIONS
from ..core.errors import InvalidInput, RingfenceError
from ..core.events import Payment
from ..core.progress import say
from ..core.rates import Rates
from ..core.rows import PAYMENT
from ..core.scorer import GROUPS
from ..core.tables import Array
from ..engine.engine import Engine
from ..engine.ring_search import PaymentLabels, search_rings
from ..fusion.policy import Policy
from ..graph.ring_profile import Ring, profile_ring
from ..sources.mapping import Mapping
from ..sources.simulator import is_simulated
from . import rivals
from .acting import PolicyRun, batches
from .fit import fit_model
from .history import History
from .recipe import Recipe
from .report import Trial, write_report
from .truth import read_truth, truth_from_labels

_TRAINING_SHARE = 0.7
_NETWORKS = {"gnn": "gnn_payment", "sequence": "sequence"}
_RING_LEAD = 10 * clock.DAY  # a ring that is under way at the cut is seen whole


def run_backtest(
    paths: Sequence[Path],
    out: Path,
    cut: int | None,
    recipe: Recipe,
    truth_file: Path | None = None,
    bank_score: str | None = None,
    policy: Policy | None = None,
    mapping: Mapping | None = None,
    rates: Rates | None = None,
) -> dict[str, Any]:
    out.mkdir(parents=True, exist_ok=True)
    given_truth = read_truth(truth_file) if truth_file else None
    say(f"Reading {', '.join(map(str, paths))}")
    history = History(*paths, mapping=mapping, label_delay=recipe.label_delay, rates=rates)
    rows, cut = history.rows, _checked_cut(history.rows, cut)
    seqs = rows["seq"][rows["kind"] == PAYMENT]
    first = int(np.searchsorted(rows["time"][rows["kind"] == PAYMENT], cut))
    events = list(history.payments(seqs[first:].tolist()).values())
    own_column, own_score = rivals.bank_score(events, bank_score) or ("", None)
    by_rules = rivals.rules_and_regression(rows, cut, recipe)
    model = fit_model(rows[rows["time"] < cut], cut, recipe, say, history.attributes - {own_column})

    say(f"Scoring {len(events):,} payments")
    engine = Engine(model)
    engine.apply(rows)
    lead = int(np.searchsorted(engine.index.payments["time"], cut - _RING_LEAD))
    log_odds = np.full(len(seqs), np.nan)
    for part in _parts(lead, first):
        log_odds[part] = engine.payments.score(part).log_odds
    log_odds[first:], weighted, actions, components, networks = _decide(engine, first, events, policy or Policy())
    columns = {
        "id": [event.id for event in events],
        "score": 100 * expit(weighted),
        "action": np.array(ACTIONS)[actions],
    }
    columns |= {group: pa.array(components[:, at], from_pandas=True) for at, group in enumerate(GROUPS)}
    columns |= {name: 100 * expit(own) for name, own in zip(_networks(engine), networks.T, strict=True)}
    columns["line"] = [history.lines[seq - 1] for seq in seqs[first:].tolist()]
    pq.write_table(pa.table(columns), out / "scores.parquet")

    found = search_rings(engine, np.arange(lead, len(seqs), dtype=np.int32), log_odds, PaymentLabels(rows))
    rings = [profile_ring(engine.index, ring, history.payments) for ring in found if ring.payments[-1] >= first]
    _write_rings(rings, out / "rings.parquet")

    truth = truth_from_labels(engine.index, rows, recipe.label_delay)[first:]
    if given_truth is not None:
        given_truth = {history.shown(id): fraud for id, fraud in given_truth.items()}
        truth = np.array([given_truth.get(event.id, np.nan) for event in events], float)
    contenders = {"Ringfence": weighted, "Rules and regression": by_rules}
    contenders |= {} if own_score is None else {"The bank's own score": own_score}
    flagged = set(seqs[first:][actions > 0].tolist())
    name, simulated = ", ".join(path.resolve().name for path in paths), any(map(is_simulated, paths))
    trial = Trial(name, simulated, model, cut, events, truth, contenders, rings, flagged)
    return write_report(trial, out / "report.html") | {"rejected_rows": history.rejections.count, "out": str(out)}


def _checked_cut(rows: Array, cut: int | None) -> int:
    times = rows["time"][rows["kind"] == PAYMENT]
    if not len(times):
        raise RingfenceError("There are no payments to test on")
    cut = int(times[int(_TRAINING_SHARE * len(times))]) if cut is None else cut
    if not times[0] < cut <= times[-1]:
        raise InvalidInput(
            "--train-until", f"must lie within the payments: {' to '.join(map(clock.to_iso, times[[0, -1]].tolist()))}"
        )
    return cut


def _networks(engine: Engine) -> dict[str, int]:
    return {name: engine.payments.columns[code] for name, code in _NETWORKS.items() if code in engine.payments.columns}


def _parts(start: int, stop: int) -> list[Array]:
    return batches(np.arange(start, stop, dtype=np.int32))


def _decide(engine: Engine, first: int, events: list[Payment], policy: Policy) -> list[Array]:
    """The model's log-odds; those under the policy, with its actions and components; and the networks' own."""
    parts, columns, run = [], list(_networks(engine).values()), PolicyRun(engine.payments, policy)
    for part in _parts(first, first + len(events)):
        grades, actions, _ = run.act(
            scores := engine.payments.score(part), events[part[0] - first : part[-1] - first + 1]
        )
        parts.append(
            (scores.log_odds, grades.log_odds, actions, grades.components, scores.signals[:, columns].astype(float))
        )
    return [np.concatenate(column) for column in zip(*parts, strict=True)]


def _write_rings(rings: list[Ring], path: Path) -> None:
    members = [
        {"ring_id": f"R{number}", "account": member.account, "role": member.role}
        for number, ring in enumerate(rings, 1)
        for member in ring.members
    ]
    schema = pa.schema([(name, pa.string()) for name in ("ring_id", "account", "role")])
    pq.write_table(pa.Table.from_pylist(members, schema), path)
