"""A snapshot saves time, and changes nothing else."""

import numpy as np
import pytest
from helpers import all_payments, mixed_events

from ringfence.core.events import ModelChange
from ringfence.core.home import Home
from ringfence.core.tables import grown
from ringfence.engine.admission import Admission
from ringfence.engine.host import EngineHost
from ringfence.engine.journal import Journal
from ringfence.engine.model import save_model


@pytest.fixture
def saved(model, tmp_path):
    """A journal with a snapshot at its middle, and a way to start an engine on it."""
    with Journal(home := Home(tmp_path)) as journal:
        events = [ModelChange(time=0, version=save_model(home, model)), *mixed_events(3)]
        admission = Admission(journal, events)
        for event in events:
            admission.admit(event)
        journal.append(admission.entries)
        (first := EngineHost(home, journal.epoch())).catch_up(300)
        first.snapshots.save(300, {"engine": first.engine})
        yield journal, first.snapshots.stored()[300], lambda: EngineHost(home, journal.epoch())


def signals(host):
    engine = host.engine
    panels = engine.panels.values()
    return [engine.payments.measure(all_payments(engine))] + [
        panel.measure(np.arange(engine.count(panel.kind), dtype=np.int32)) for panel in panels
    ]


def test_an_engine_from_a_snapshot_equals_a_fresh_one(saved):
    journal, _, start = saved
    restored, fresh = start(), start()
    assert restored.catch_up(journal.head())["seq"].min() == 301
    assert fresh.step_through(journal.head())["seq"].min() == 1
    for got, expected in zip(signals(restored), signals(fresh), strict=True):
        np.testing.assert_allclose(got, expected, rtol=1e-4, atol=1e-4)
    assert start().catch_up(299)["seq"].min() == 1


@pytest.mark.parametrize("damage", ["cut", "emptied", "flipped", "index flipped", "other journal"])
def test_a_bad_snapshot_is_passed_over(saved, damage):
    journal, path, start = saved
    content = bytearray(path.read_bytes())
    if damage == "other journal":
        journal._db.execute("UPDATE events SET body = (SELECT body FROM events WHERE seq = 299) WHERE seq = 300")
    elif "flipped" in damage:
        content[-40 if "index" in damage else len(content) // 2] ^= 1
    path.write_bytes(content[: {"cut": len(content) // 2, "emptied": 0}.get(damage)])
    assert start().catch_up(300)["seq"].min() == 1
    assert not path.exists()


def test_a_large_table_grows_in_place():
    table = grown(np.zeros((0, 16), np.float32), 100_000)
    table[-1] = 7
    larger = grown(table, 5_000_000, 1)
    assert np.shares_memory(table, larger) and len(larger) >= 5_000_000
    assert larger[[0, len(table) - 1, len(table), -1], 0].tolist() == [0, 7, 1, 1]
