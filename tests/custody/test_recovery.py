"""A home from its Neo4j alone, or from an older journal and a newer Neo4j."""

import pytest
from helpers import mixed_events, pay
from keeping import answered, imported, picture

from ringfence.core.decision import Reason
from ringfence.core.errors import RingfenceError
from ringfence.core.events import ModelChange, PolicyChange
from ringfence.core.home import Home
from ringfence.engine.journal import Journal
from ringfence.engine.journal_editor import JournalEditor
from ringfence.engine.model import Model, save_model
from ringfence.server.outlet import outlet_for
from ringfence.server.recovering import recover


def copy_of(graph, path):
    (home := Home(path)).secret("hash-key", graph.home.hash_key.read_text)
    with JournalEditor(graph.home) as journal:
        journal.copy_to(home.journal)
    return home


def events_of(journal, through):
    return {entry.seq: entry.event for entry in journal.entries(0, through)}


def test_a_lost_home_comes_back_from_neo4j(kept, tmp_path, monkeypatch):
    monkeypatch.setattr("ringfence.graph.store._HISTORY_PAGE", 100)
    imported(kept, mixed_events(3))
    kept.add([ModelChange(time=0, version="v2")])
    answered(kept, held := pay("ann", "bob", 900, 5), "review", [Reason("amount", "a large amount", 0.0)])
    home, head, before = Home(tmp_path / "new"), kept.journal.head(), picture(kept.store)

    with pytest.raises(RingfenceError, match="--new-hash-key"):
        recover(home, "ada", new_hash_key=False)
    assert recover(home, "ada", new_hash_key=True) == {"recovered_events": head, "model_version": "baseline"}
    assert recover(home, "ada", new_hash_key=False)["recovered_events"] == 0
    with Journal(home) as journal, outlet_for(home) as outlet:
        assert events_of(journal, head) == events_of(kept.journal, head)
        assert journal.decided(held.source, held.id)[3] == kept.journal.decided(held.source, held.id)[3]
        assert outlet.add([held, pay("ann", "bob", 1, 6)]) == [False, True]
    assert not before - picture(kept.store)
    assert save_model(home, Model()) == "v3"


def test_an_older_journal_gains_what_came_since(kept, tmp_path):
    kept.add([pay("ann", "bob", 1, 1)])
    (home := copy_of(kept, tmp_path / "older")).policy.write_text("format = 1 # the older")
    kept.add([pay("ann", "bob", 2, 2), PolicyChange(time=0, version="p1", text="format = 1", author="ada")])

    assert recover(home, "ada", new_hash_key=False)["recovered_events"] == 2
    with Journal(home) as journal:
        assert events_of(journal, 3) == events_of(kept.journal, 3)
    assert home.policy.read_text() == "format = 1"


@pytest.mark.parametrize("cause", ["erased or taken back", "Neo4j never got", "another Ringfence home"])
def test_a_journal_with_another_past_is_refused(kept, tmp_path, cause):
    kept.add([pay("ann", "bob", 1, 1)])
    home = Home(tmp_path / "other") if "another" in cause else copy_of(kept, tmp_path / "older")
    kept.add([pay("ann", "bob", 2, 2), kept.journal.next_rebuild("erasure" if "erased" in cause else "retention")])
    if "erased" not in cause:
        with outlet_for(home) as outlet:
            outlet.add([pay("cy", "di", 3, 3)])
    with pytest.raises(RingfenceError, match=cause):
        recover(home, "ada", new_hash_key=False)
