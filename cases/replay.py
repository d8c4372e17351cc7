"""Decides again. A fresh engine is given the journal up to each decision, and nothing after it."""

import math
from collections.abc import Iterable, Iterator

import msgspec

from ..core.decision import Decision
from ..core.events import Scored
from ..core.home import Home
from ..engine.answers import DECISION, DECISION_WITH_EVIDENCE, Answer, decode_answers
from ..engine.host import EngineHost
from ..engine.journal import Entry, Journal
from ..engine.journal_editor import edit_since
from ..engine.policies import referee_at
from ..engine.turn import ask_about, complete, degraded_decision

TOLERANCE = 1e-4  # in log-odds, as the size of a batch changes the networks' rounding
_EXACT = ("action", "called_for", "shadow_action", "model_version", "policy_version")


class Replay(msgspec.Struct):
    id: str
    matches: bool
    differences: list[str]
    stored: Decision
    replayed: Decision
    edited_by: str | None = None  # if it differs: what has changed the events before it since


def differences(stored: Decision, replayed: Decision) -> list[str]:
    def parts(decision: Decision) -> list[float]:
        return [decision.bias, *(part or 0 for part in msgspec.structs.astuple(decision.components))]

    def edges(decision: Decision) -> set[tuple[object, ...]]:
        return {(e.seq, e.source, e.target) for e in decision.subgraph.edges} if decision.subgraph else set()

    pairs = zip([*parts(stored), stored.score / 100], [*parts(replayed), replayed.score / 100], strict=True)
    same = {name: getattr(stored, name) == getattr(replayed, name) for name in _EXACT} | {
        "score": all(math.isclose(*pair, abs_tol=TOLERANCE) for pair in pairs),
        "reasons": {reason.code for reason in stored.reasons} == {reason.code for reason in replayed.reasons},
        "subgraph": edges(stored) == edges(replayed),
    }
    return [name for name, is_same in same.items() if not is_same]


def replay(home: Home, journal: Journal, carriers: Iterable[Entry]) -> Iterator[Replay]:
    """In the journal's order."""
    host: EngineHost | None = None
    for carrier in sorted(carriers, key=lambda entry: entry.seq):
        own, epoch, stored = journal.subject_of(carrier), journal.epoch(carrier.seq), carrier.decision
        assert stored and isinstance(own.event, Scored)
        since, referee = referee_at(journal, carrier.seq)
        prospect, answer = referee.prospect(own.event), Answer(degraded_decision(epoch.model_version))
        if not stored.degraded:
            host = host if host and host.epoch == epoch else EngineHost(home, epoch)
            want = DECISION_WITH_EVIDENCE if stored.subgraph else DECISION
            (answer,) = decode_answers(
                host.dry_run(ask_about([(own.seq, own.event)], want, since, [prospect]), carrier.seq)
            )
        cited = journal.at(edge[0] for edge in answer.evidence or ())
        replayed = complete(answer, own.event, own.seq, referee, prospect, cited, count=False)
        found = differences(stored, replayed)
        yield Replay(stored.id, not found, found, stored, replayed, edit_since(journal, carrier.seq) if found else None)
