"""Sessions that were imported or ingested have no decision. They are rated, and raise alerts, in the background."""

import numpy as np

from ..core.events import Session, StaffSession
from ..core.rows import SESSION, STAFF
from ..core.tables import Array
from ..fusion.lists import Lists
from ..fusion.referee import Referee
from ..graph.batch import Batch
from ..graph.store import Store
from .host import EngineHost
from .policies import parsed, policy_at
from .turn import complete

MOST_RATED = 200_000
_AT_ONCE = 4_096


def rate_sessions(host: EngineHost, rows: Array, store: Store) -> None:
    """The engine has just taken `rows`. Only what is flagged, and each person's latest, is written."""
    since, change = policy_at(host.journal)
    answerer, referee = host.answerer(since), Referee(parsed(change.text), Lists(), change.version)
    for kind in (SESSION, STAFF):
        own, panel = rows[rows["kind"] == kind][-MOST_RATED:], host.engine.panels[kind]
        numbers = np.arange(host.engine.count(kind) - len(own), host.engine.count(kind), dtype=np.int32)
        latest = np.zeros(len(own), bool)
        latest[len(own) - 1 - np.unique(own["payer"][::-1], return_index=True)[1]] = True
        for start in range(0, len(own), _AT_ONCE):
            part = slice(start, start + _AT_ONCE)
            chosen = start + np.flatnonzero(latest[part] | answerer.grade(panel.score(numbers[part])).flagged)
            answers = answerer.answers(panel.score(numbers[chosen]), np.zeros(len(chosen), bool))
            seqs, batch = own["seq"][chosen].tolist(), Batch()
            entries = host.journal.at([*seqs, *(edge[0] for answer in answers for edge in answer.evidence or ())])
            for seq, answer in zip(seqs, answers, strict=True):
                if isinstance(event := entries[seq].event, Session | StaffSession) and not entries[seq].decision:
                    batch.suspect(
                        event, complete(answer, event, seq, referee, referee.prospect(event), entries, count=False)
                    )
            store.run(batch.statements())
