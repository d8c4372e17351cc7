"""Never make an archive anew to pass this, once its release is out: convert the old format instead."""

import itertools
import json
from pathlib import Path

import pytest
from helpers import judged
from msgspec.structs import replace

from ringfence.cases.queue import read_notes, read_queue
from ringfence.cases.replay import replay
from ringfence.core.events import Payment
from ringfence.core.home import Home
from ringfence.engine.journal import Journal
from ringfence.engine.model import load_model
from ringfence.server.restoring import restore

ARCHIVES = sorted(Path(__file__).with_name("released").glob("*.zip"))


@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda path: path.stem)
def test_a_released_home_opens(archive, kept, tmp_path):
    home, store = Home(tmp_path / "restored"), kept.store
    assert restore(home, archive, "ada", replace=False, lists=[])["events_erased_again"] == 0

    assert any(home.snapshots.iterdir())  # a release may pass it over, but must decide the same
    counts = store.read("MATCH (n) UNWIND labels(n) AS label RETURN label, count(*) AS count")
    assert {row["label"]: row["count"] for row in counts} == json.loads((home.path / "expected.json").read_text())
    (case,) = read_queue(store, home.cards(), status=None, assignee="investigator").cases
    assert [note.text for note in read_notes(store, case.id)] == ["Made by this release"]
    with Journal(home) as journal:
        events = {entry.seq: entry.event for entry in journal.entries(0, journal.head())}
        assert dict(store.history(journal.head())) == events
        answers = list(journal.answers())
        chosen = [*answers[:20], *itertools.islice((own for own in answers if own.decision.is_flagged), 10)]
        assert [result.differences for result in replay(home, journal, chosen)] == [[]] * len(chosen)
        assert {entry.decision.model_version for entry in chosen} == {"v1"}
    last = next(entry.event for entry in answers if isinstance(entry.event, Payment))
    decision = judged([*events.values(), replace(last, id="new", time=last.time + 1)], load_model(home, "v1"))
    assert 0 < decision.score < 100 and decision.reasons and not decision.degraded
