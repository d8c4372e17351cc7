import math
import queue
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from helpers import Command, engine_with, pay, rows_of
from scipy import integrate, stats

from ringfence.behavior.encoder import Encoder
from ringfence.behavior.model import Column, Encoding
from ringfence.behavior.sequence import sequence_steps
from ringfence.behavior.sequence_fitting import SequenceNetwork, attribute_inputs, with_every_column
from ringfence.core.descent import optimise
from ringfence.core.errors import InvalidInput, RingfenceError
from ringfence.core.teams import ALONE, flattened
from ringfence.training import federation
from ringfence.training.federation import MOST_NETWORKS, SiteTeam, Terms, coordinate
from ringfence.training.privacy import clipped, noise_multiplier, secret_noise


def together(works, terms):
    """The real coordinator, with threads for actors. Returns the results, and all that each site sent."""
    updates, means = ({site: queue.SimpleQueue() for site in works} for _ in range(2))
    sent = {site: [] for site in works}

    def run(site):
        def exchange(update):
            sent[site].append(update)
            updates[site].put(update)
            return means[site].get(timeout=60)

        try:
            return works[site](SiteTeam(terms, exchange))
        finally:
            updates[site].put(None)

    def ask(sites, mean):
        for site in sites if mean is not None else ():
            means[site].put(mean)
        return [updates[site].get() for site in sites]

    with ThreadPoolExecutor(len(works)) as pool:
        results = pool.map(run, works)
        coordinate(list(works), ask, print)
        return list(results), sent


def learning(known, names=("payments",), steps=200):
    """A site whose data tells only of the weight at `known`, which should be one."""

    def work(team):
        for name in names:
            network = torch.nn.ParameterDict({"line": torch.zeros(2)})
            optimise(network, lambda line=network.line: (line[known] - 1) ** 2, steps, 0.1, team.combiner(name))
        return flattened([network.line])

    return work


def test_sites_learn_from_each_other_whatever_their_size_and_networks():
    works = {"a": learning(0, ("typing", "payments")), "b": learning(1, steps=330), "idle": lambda team: None}
    (a, b, _), sent = together(works, terms := Terms(3))
    np.testing.assert_allclose(a, b, atol=1e-5)
    assert a.min() > 0.9 and learning(0)(ALONE)[1] == 0
    assert [len(updates) for updates in sent.values()] == [2 * terms.rounds, terms.rounds, 0]


def test_what_leaves_a_site_is_clipped_and_the_rest_follows_later(monkeypatch):
    monkeypatch.setattr(federation, "CLIP", 0.05)
    (a, b), sent = together({"a": learning(0), "b": learning(1)}, Terms(2))
    assert max(np.linalg.norm(update.change) for update in sent["a"]) == pytest.approx(0.05)
    np.testing.assert_allclose(a, b, atol=1e-3)
    assert np.linalg.norm(clipped(np.array([np.nan, np.inf, 3e30, 4e30]), 2)) == pytest.approx(2)


def test_noise_is_added_at_the_site_as_stated_and_the_account_cannot_be_overdrawn():
    terms, sent, weights = Terms(3, effort=0.1, epsilon=8), [], [torch.zeros(5000)]
    team = SiteTeam(terms, lambda update: sent.append(update.change) or 0 * update.change)
    for _ in range(MOST_NETWORKS):
        (combiner := team.combiner("gnn0")).combine_weights(weights, 0, 1)
        combiner.combine_weights(weights, 1, 1)
    assert np.std(sent) == pytest.approx(2 * terms.clip * noise_multiplier(8, 1e-6, len(sent)), rel=0.01)
    with pytest.raises(RingfenceError, match="privacy account"):
        combiner.combine_weights(weights, 1, 1)
    assert stats.kstest(secret_noise(100_000), "norm").statistic < 0.02


def test_the_accountant_gives_known_values():
    assert noise_multiplier(1, 1e-5, 1) == pytest.approx(3.7306, abs=1e-4)  # the analytic Gaussian mechanism
    assert noise_multiplier(4.3772, 1e-5, 100) == pytest.approx(10, abs=1e-3)  # 1-GDP
    assert noise_multiplier(0.5, 1e-5, 1) < math.sqrt(2 * math.log(1.25e5)) / 0.5  # the classic bound is looser


@pytest.mark.parametrize(("epsilon", "delta", "releases"), [(0.1, 1e-3, 1), (2, 1e-6, 50), (30, 1e-4, 1200)])
def test_the_accountant_agrees_with_the_definition(epsilon, delta, releases):
    """δ is the mean of 1 - exp(ε - loss), where that is positive. The losses of the releases add up."""
    variance = releases / noise_multiplier(epsilon, delta, releases) ** 2
    density = stats.norm(variance / 2, math.sqrt(variance)).pdf
    found = integrate.quad(
        lambda loss: -math.expm1(epsilon - loss) * density(loss), epsilon, epsilon + 10 * variance**0.5
    )
    assert found[0] == pytest.approx(delta, rel=1e-3)


def test_sites_with_other_columns_share_the_same_weights_and_keep_their_own():
    own = [Column("amount", False, False, [1, 1, 2, 2]), Column("mcc", True, True, [5, 1, 2, 2])]
    starts, inputs = [], []
    for columns, attributes in (([], {}), (own, {"mcc": "5"}), (own, {"mcc": "7"})):
        encoder = Encoder(Encoding(columns := with_every_column(columns), 0))
        encoder.take(rows_of(events := [pay("a", "b", 9, 0, attributes=attributes)]), keep=True)
        inputs.append(sequence_steps(engine_with(events).habits, encoder, np.zeros(1, np.int32))[0, -1])
        torch.manual_seed(0)
        network = SequenceNetwork(len(inputs[-1]), places := attribute_inputs(columns, encoder))
        starts.append(flattened([part for name, part in network.named_parameters() if not name.startswith("own.")]))
    np.testing.assert_array_equal(starts[0], starts[1])
    assert set() < set(np.flatnonzero(inputs[1] != inputs[2])) < set(places)
    assert len(inputs[1]) - len(places) == len(inputs[0])


@pytest.mark.parametrize("wrong", [{"sites": 1}, {"epsilon": 0}, {"epsilon": math.nan}, {"delta": 1}])
def test_senseless_terms_are_refused(wrong):
    with pytest.raises(InvalidInput):
        Terms(**{"sites": 2} | wrong)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--federated --site home --site home/../home", "one home twice"),
        ("--epsilon 3", "needs --federated"),
        ("--workers 2", "RAY_ADDRESS"),
    ],
)
def test_a_wrong_request_is_refused_before_anything_starts(tmp_path, options, message):
    (command := Command(tmp_path / "home", RAY_ADDRESS="")).home.mkdir()
    (command.home / "journal.sqlite").touch()
    assert message in command("train", *options.split(), code=1).stderr
