"""Two nodes score as one does, and losing one loses nothing. Ray calls nobody."""

import asyncio
import os
import subprocess
import sys
from pathlib import Path

import pytest
from clusters import two_nodes
from helpers import all_payments, engine_with, isolated, random_events
from tracing import only_loopback

from ringfence.core.events import Payment
from ringfence.core.home import Home
from ringfence.engine.answers import DECISION
from ringfence.engine.cluster import private_ray
from ringfence.engine.host import Asked
from ringfence.engine.journal import Journal
from ringfence.engine.sequencer import Sequencer


async def scenario(home, journal, cluster):
    sequencer, events, decisions = Sequencer(home, journal), random_events(5, 900), []
    await sequencer.start()
    tasks = [asyncio.create_task(work) for work in (sequencer.run(), sequencer.engine.watch())]
    await sequencer.submit(events[:100])
    while len(sequencer.engine.ready) < 2:
        await asyncio.sleep(0.1)
    assert sequencer.engine.ready[1].trace is None, "it is on the other node"
    for start in range(100, 900, 100):
        answers = asyncio.create_task(sequencer.submit(events[start : start + 100], DECISION))
        if start == 500:
            assert len(sequencer.engine.ready) == 2
            cluster.kill_second_node()
        decisions += [answer for answer in await answers if not isinstance(answer, bool)]
    assert len(sequencer.engine.ready) == 1 and not any(task.done() for task in tasks)
    engine = engine_with(events)
    alone = engine.payments.score(all_payments(engine)).log_odds[-len(decisions) :]
    assert [d.id for d in decisions] == [event.id for event in events[100:] if isinstance(event, Payment)]
    for decision, expected in zip(decisions, alone, strict=True):
        parts = decision.components
        assert not decision.degraded
        assert abs(decision.bias + (parts.behavior or 0) + (parts.graph or 0) - expected) < 1e-6


def test_two_nodes_share_the_scoring_and_one_may_die(tmp_path):
    with only_loopback(tmp_path) as traced:
        done = subprocess.run(
            [*isolated(), *traced, sys.executable, __file__, tmp_path],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("cut", [0, 1, 2, 3])
def test_shares_ask_for_each_answer_once(cut):
    asked = Asked(b"", bytes([0, 1, 2, 0, 1]), 0, b"aabbcc")
    first, second = asked.share(0, cut), asked.share(cut, 3)
    assert [one + other for one, other in zip(first.wants, second.wants, strict=True)] == list(asked.wants)
    assert (first.wanted, first.fits + second.fits, len(first.fits)) == (cut, asked.fits, 2 * cut)


if __name__ == "__main__":
    with two_nodes() as cluster:
        os.environ.update(cluster.environment)
        with private_ray(), Journal(home := Home(Path(sys.argv[1]))) as journal:
            asyncio.run(scenario(home, journal, cluster))
