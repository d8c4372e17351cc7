"""Two sets of decisions on a home's payments, side by side: two policies, or shadow mode and the incumbent."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..core import clock, money
from ..core.decision import ACTIONS
from ..core.errors import InvalidInput, RingfenceError
from ..core.events import INCUMBENT_ATTRIBUTE, ListEdit, Payment
from ..core.fields import as_text, parse_time
from ..core.home import Home
from ..core.rows import event_key, in_replay_order, in_stretches, to_rows
from ..core.tables import Array
from ..engine.host import EngineHost
from ..engine.journal import Journal
from ..engine.policies import parsed, policy_at
from ..fusion.policy import Policy
from ..graph.index import LiveIndex
from ..sources.tables import read_rows
from .acting import PolicyRun, batches
from .examples import choose_examples

USUAL_PERIOD = 30 * clock.DAY
_SPELLINGS = {
    "allow": "allow allowed approve approved accept accepted pass passed",
    "step_up": "step_up stepup challenge challenged",
    "review": "review refer referred hold held alert",
    "block": "block blocked decline declined deny denied reject rejected",
}
_ACTION_OF = {word: ACTIONS.index(action) for action, words in _SPELLINGS.items() for word in words.split()}


def _known_frauds(index: LiveIndex, rows: Array) -> Array:
    examples, fraud = choose_examples(index, rows, 0, np.random.default_rng(0)), np.zeros(index.payment_count, bool)
    fraud[examples.payments] = examples.fraud
    return fraud


def compare(sides: Mapping[str, Array], payments: Sequence[Payment], fraud: Array) -> dict[str, Any]:
    """`sides` has the old actions, then the new. Money is counted in the commonest currency."""
    currency = Counter(payment.compared[1] for payment in payments).most_common(1)[0][0]
    minors = np.array([minor * (own == currency) for minor, own in (payment.compared for payment in payments)], object)
    (old, new), times = sides.values(), [payment.time for payment in payments]
    return {
        "from": clock.to_iso(min(times)),
        "to": clock.to_iso(max(times)),
        "payments": len(payments),
        "known_frauds": int(fraud.sum()),
        "currency": currency,
        "agreement": round(float(np.mean(old == new)), 5),
        "sides": [
            {"side": name}
            | dict(zip(ACTIONS, np.bincount(actions, minlength=len(ACTIONS)).tolist(), strict=True))
            | {
                "frauds_flagged": int(fraud[actions > 0].sum()),
                "fraud_money_flagged": money.to_text(minors[fraud & (actions > 0)].sum(), currency),
                "others_flagged": int((~fraud)[actions > 0].sum()),
            }
            for name, actions in sides.items()
        ],
        "changes": [
            {"from": ACTIONS[was], "to": ACTIONS[now], "payments": len(rows), "frauds": int(fraud[rows].sum())}
            | {"examples": [payments[row].id for row in sorted(rows, key=lambda row: not fraud[row])[:3]]}
            for was in range(len(ACTIONS))
            for now in range(len(ACTIONS))
            if was != now and (rows := np.flatnonzero((old == was) & (new == now)).tolist())
        ],
    }


def backtest_policy(home: Home, journal: Journal, policy: Policy, since: int | None) -> dict[str, Any]:
    """Both policies act on the live model's scores, each as of its payment's arrival."""
    host, current = EngineHost(home, journal.epoch()), policy_at(journal)[1]
    rows, index = host.step_through(journal.head()), host.engine.index
    times = index.payments["time"]
    numbers = np.flatnonzero(times >= (times.max(initial=0) - USUAL_PERIOD if since is None else since)).astype(
        np.int32
    )
    if not len(numbers):
        raise RingfenceError("There are no payments to try it on")
    edits, payments = journal.all_of(ListEdit).values(), list[Any]()
    runs = [PolicyRun(host.engine.payments, own, edits) for own in (parsed(current.text), policy)]
    actions, deciders = ([], []), list[str]()
    for part in batches(numbers):
        entries, scores = journal.at(seqs := index.payments["seq"][part].tolist()), host.engine.payments.score(part)
        payments += [entries[seq].event for seq in seqs]
        for run, own in zip(runs, actions, strict=True):
            own.append((acts := run.act(scores, payments[-len(part) :])).actions)
            deciders += acts.deciders if run is runs[-1] else []
    fraud, trained_until = _known_frauds(index, rows)[numbers], host.engine.model.card.get("last_payment")
    sides = dict(zip((current.version, "candidate"), map(np.concatenate, actions), strict=True))
    frauds = Counter(code for code, is_fraud in zip(deciders, fraud, strict=True) if is_fraud)
    counts = dict.fromkeys((f"rule:{rule.name}" for rule in policy.rule), 0) | Counter(filter(None, deciders))
    return compare(sides, payments, fraud) | {
        "model_version": host.epoch.model_version,
        "seen_in_training": int((times[numbers] <= parse_time("card", trained_until)).sum()) if trained_until else 0,
        "rules": [{"decided_by": code, "payments": count, "frauds": frauds[code]} for code, count in counts.items()],
    }


def _action(text: object, where: str) -> int:
    word = (as_text(text) or "").lower().replace("-", "_").replace(" ", "_")
    if word not in _ACTION_OF:
        raise InvalidInput(where, f"{text!r} is no action. Write one of {', '.join(ACTIONS)}")
    return _ACTION_OF[word]


def read_incumbent(path: Path) -> dict[str, int]:
    actions: dict[str, int] = {}
    for line, row in read_rows(path, frozenset(["id", "action"])):
        where = f"{path}, line {line}"
        if isinstance(row, InvalidInput) or (id := as_text(row.get("id"))) is None:
            raise InvalidInput(where, str(row) if isinstance(row, InvalidInput) else "id is required")
        if actions.setdefault(id, action := _action(row.get("action"), where)) != action:
            raise InvalidInput(where, f"{id!r} already has another action")
    return actions


def shadow_report(
    journal: Journal, incumbent: Mapping[str, int] | None, source: str, since: int | None
) -> dict[str, Any]:
    """With no table, the incumbent's decision is an attribute of each payment."""
    pairs, payments, unmatched = [], list[Payment](), 0
    for entry in journal.answers():
        payment, action = journal.subject_of(entry).event, entry.decision and entry.decision.shadow_action
        if action and isinstance(payment, Payment) and payment.time >= (since or 0):
            if incumbent is not None:
                theirs = incumbent.get(payment.id) if payment.source == source else None
            else:
                given = payment.attributes.get(INCUMBENT_ATTRIBUTE)
                theirs = None if given is None else _action(given, f"{INCUMBENT_ATTRIBUTE} of {payment.id}")
            if theirs is None:
                unmatched += 1
            else:
                pairs.append((theirs, ACTIONS.index(action)))
                payments.append(payment)
    if not payments:
        raise RingfenceError(
            f"None of the {unmatched:,} payments scored in shadow mode has a decision of the incumbent. "
            f"Name a table of id and action, or send the attribute {INCUMBENT_ATTRIBUTE}"
        )
    epoch, index = journal.epoch()._replace(rebuilt_through=journal.head()), LiveIndex()
    rows = in_replay_order(to_rows(journal.for_engine(epoch, 0, epoch.rebuilt_through)), epoch.rebuilt_through)
    for stretch in in_stretches(rows):
        index.take(stretch, keep=True)
    numbers = index.payment_numbers([event_key(Payment, payment.source, payment.id) for payment in payments])
    sides = {"incumbent": np.array(pairs)[:, 0], "Ringfence": np.array(pairs)[:, 1]}
    return compare(sides, payments, _known_frauds(index, rows)[numbers]) | {"without_incumbent": unmatched}
