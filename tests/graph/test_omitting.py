"""Omitting edges gives the features of a history that never had them, and leaves no trace."""

import numpy as np
import pytest
from helpers import all_payments, engine_with, link, pay, random_events

from ringfence.core.events import Link, Payment
from ringfence.graph.features import SIGNALS


def of_graph(engine, signals):
    return {signal.code: signals[0, engine.payments.columns[signal.code]] for signal in SIGNALS}


@pytest.mark.parametrize("seed", range(25))
def test_it_equals_a_history_without_those_edges(seed):
    random = np.random.default_rng(seed)
    # A payment's device is an edge of its own, and an account's age would count from that too.
    opening = [link(f"a{n}", "phone", f"own{n}") for n in range(10)]
    events = opening + [e for e in random_events(seed, 110, 10) if not getattr(e, "device", None)]
    engine = engine_with(events)
    number = engine.index.payment_count - 5
    now, graph = engine.index.payments[number], engine.index.graph
    payments, links = random.choice(number, 12, False), random.choice(range(10, now["links_before"]), 2, False)
    gone = [events[seq - 1] for seq in (*graph.payments["seq"][payments], *graph.links["seq"][links])]
    ties = {(event.account, event.value) for event in gone if isinstance(event, Link)}
    kept = [
        e for e in events[: now["seq"]] if e not in gone and not (isinstance(e, Link) and (e.account, e.value) in ties)
    ]
    assert isinstance(kept[-1], Payment)

    before, twin = [table.copy() for table in graph], engine_with(kept)
    found = of_graph(engine, engine.signals_without(number, payments, links))
    assert found == pytest.approx(of_graph(twin, twin.payments.measure(all_payments(twin)[-1:])), rel=1e-4, nan_ok=True)
    for table, saved in zip(graph, before, strict=True):
        for field in table.dtype.names:
            np.testing.assert_array_equal(table[field], saved[field])


def test_the_networks_see_it_too_and_remember_nothing_of_it(model):
    events = [*(pay(f"v{n}", "mule", 400, n) for n in range(4)), pay("mule", "boss", 1500, 5)]
    engine, twin = engine_with(events, model), engine_with(events[2:], model)
    before, columns = engine.payments.measure(all_payments(engine)), [engine.payments.columns["gnn_payment"]]
    without = engine.signals_without(4, [0, 1], [])[:, columns]
    np.testing.assert_allclose(without, twin.payments.measure(all_payments(twin)[-1:])[:, columns], atol=1e-5)
    assert abs(without - before[-1, columns]) > 1e-3
    np.testing.assert_array_equal(engine.payments.measure(all_payments(engine)), before)
