from helpers import label, pay

from ringfence.core.decision import Components, Decision
from ringfence.core.monitoring import Monitoring
from ringfence.engine import monitor_job
from ringfence.engine.host import EngineHost
from ringfence.engine.journal import Entry


def test_precision_follows_labels_and_their_corrections(graph, monkeypatch):
    def after(labels):
        graph.add(labels)
        job.take(host.catch_up(graph.journal.head()))
        while not (found := Monitoring.load(graph.home)).caught_up:
            assert found.problem is None
            job.take(host.catch_up(0))
        return found.alert_rate, found.precision, [(day.frauds, day.caught) for day in found.days]

    for name in ("_REST", "_SHORTEST_REST_S"):
        monkeypatch.setattr(monitor_job, name, 0)
    fields = {"id": "", "score": 1.0, "components": Components(), "reasons": [], "model_version": "baseline"}
    for n in range(40):
        decision = Decision(action="review" if n < 4 else "allow", **fields)
        graph.journal.append([Entry(n + 1, pay(f"a{n}", "b", 5, n / 100, f"p{n}"), decision)])
    job = monitor_job.MonitorJob(graph.home, host := EngineHost(graph.home, graph.journal.epoch()), graph.store)
    assert after([]) == (0.1, 0, [(0, 0)])
    assert after([label("p0", 9), label("a1", 9, subject="account"), label("p9", 9)]) == (0.1, 0.5, [(3, 2)])
    assert after([label("p0", 10, fraud=False)]) == (0.1, 0.25, [(2, 1)])


def test_it_catches_up_though_payments_come_faster_than_its_first_turns_take_them(graph, monkeypatch):
    monkeypatch.setattr(monitor_job, "_FIRST_TURN_S", 1e-4)
    job = monitor_job.MonitorJob(graph.home, host := EngineHost(graph.home, graph.journal.epoch()), graph.store)
    for day in range(17):
        graph.journal_only([pay("a", f"b{hour}", 5, 24 * day + hour) for hour in range(24)])
        job.take(host.catch_up(graph.journal.head()))
    assert Monitoring.load(graph.home).caught_up
