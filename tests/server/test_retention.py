"""What is past its retention leaves the engine, the journal and Neo4j, and cannot come back as a duplicate."""

import pytest
from helpers import label, link, pay
from msgspec.structs import replace

from ringfence.core.clock import DAY, now
from ringfence.core.errors import Conflict, RingfenceError
from ringfence.core.home import Home
from ringfence.engine.admission import Admission
from ringfence.engine.graph_writer import GraphWriter
from ringfence.engine.host import EngineHost
from ringfence.server.retention_job import CAUSE, RetentionJob, windows_of


def test_each_store_keeps_its_own_window(graph, neo4j):
    graph.home.settings.write_text('[retention]\nlive = "10d"\njournal = "20d"\ngraph = "30d"')
    payments = {days: replace(pay("a", "b", 5, 0, f"p{days}"), time=now() - days * DAY) for days in (35, 25, 15, 5)}
    graph.add([link("a", "phone", "+4915112345678"), label("b", 0, subject="account"), *payments.values()])
    job, journal = RetentionJob(graph.home, neo4j), graph.journal
    since = job.work()[1]
    assert since == pytest.approx(now() - 10 * DAY, abs=DAY / 100)
    graph.add([journal.next_rebuild(CAUSE, None, since)])
    assert job.work()[1] == job.work()[1] == 0

    (host := EngineHost(graph.home, journal.epoch())).catch_up(journal.head())
    sizes = host.engine.index.graph.sizes[0]
    assert (sizes["payments"], sizes["links"], sizes["standings"]) == (1, 1, 1)
    assert [days for days in payments if journal.scored("transaction", "default", f"p{days}")[0]] == [15, 5]
    assert graph.one("MATCH (t:Transaction) WITH t ORDER BY t.date RETURN collect(t.transactionId)") == [
        "p25",
        "p15",
        "p5",
    ]
    assert isinstance(Admission(journal, [payments[25]]).admit(payments[25]), Conflict)

    graph.store.write("MATCH (n) DETACH DELETE n")
    GraphWriter(journal, graph.store).catch_up(print)
    assert graph.one("MATCH (t:Transaction) RETURN count(t)") == 2


@pytest.mark.parametrize(
    ("text", "days"),
    [("", (0, 0, 0)), ('live = "2d"', (2, 0, 0)), ('graph = "9d"', (9, 9, 9)), ('live = "9d"\njournal = "2d"', None)],
)
def test_no_store_keeps_more_than_the_one_that_it_feeds(tmp_path, text, days):
    (home := Home(tmp_path)).settings.write_text(f"[retention]\n{text}")
    if days is None:
        with pytest.raises(RingfenceError, match="must rise"):
            windows_of(home)
    else:
        assert windows_of(home) == tuple(count * DAY for count in days)
