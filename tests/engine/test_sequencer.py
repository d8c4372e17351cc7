"""Invariant 3: what the journal could not take leaves no trace in the engine."""

import asyncio

import pytest
from helpers import pay

from ringfence.core.errors import Unavailable
from ringfence.core.events import ListEdit
from ringfence.core.home import Home
from ringfence.engine.answers import DECISION_WITH_EVIDENCE
from ringfence.engine.cluster import private_ray
from ringfence.engine.journal import Journal
from ringfence.engine.sequencer import Sequencer


def test_a_full_journal_gives_no_answer_and_the_engine_forgets(tmp_path):
    async def scenario(journal):
        sequencer = Sequencer(Home(tmp_path), journal)
        await sequencer.start()
        running = asyncio.create_task(sequencer.run())
        await sequencer.submit([pay(payer, "x", 5, 0, payer) for payer in ("kept", "too")], DECISION_WITH_EVIDENCE)
        journal._db.execute("PRAGMA max_page_count = 1")  # SQLite's own "disk is full"
        lost = [
            ListEdit(time=0, kind="account", value="x", list="block"),
            pay("b", "x", 5, 1, "lost", message="m" * 99_999),
        ]
        with pytest.raises(Unavailable, match="full"):
            await sequencer.submit(lost, DECISION_WITH_EVIDENCE)
        journal._db.execute("PRAGMA max_page_count = 1000000")
        (after,) = await sequencer.submit([pay("c", "x", 5, 2)], DECISION_WITH_EVIDENCE)
        running.cancel()
        return after

    with private_ray(), Journal(Home(tmp_path)) as journal:
        after = asyncio.run(scenario(journal))
        assert journal.head() == 3
    assert (after.action, after.degraded) == ("allow", False)
    assert "2 new accounts paid the payee in the last 4 days" in [reason.text for reason in after.reasons]
    assert {edge.transaction_id for edge in after.subgraph.edges} == {"kept", "too"}
