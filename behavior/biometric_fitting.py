"""Teaches the biometric half to tell people apart. It needs no labels: anyone else's session is an impostor's."""

import numpy as np
import torch
from torch import Tensor

from ..core.descent import optimise
from ..core.rows import FRAUD, GENUINE, SESSION, SESSION_LABEL
from ..core.tables import Array
from ..core.teams import Combiner
from .autoencoder import Autoencoder
from .biometrics import CODE, FEWEST_SESSIONS, Modality, has_any, read_steps
from .model import Line

FEWEST_TRACES, FEWEST_PEOPLE = 200, 5
MOST_TRACES = 50_000
STEPS = 1_200
_PEOPLE_PER_BATCH, _PER_PERSON = 32, 4
_HIDDEN = 96
_TEMPERATURE = 0.1
_NOISE, _SHIFT, _BLANKED = 0.4, 0.6, 0.1
_HELD_OUT = 0.15


def fit_line(own: Array, others: Array) -> Line:
    from sklearn.linear_model import LogisticRegression

    regression = LogisticRegression(alpha=1 / 3, class_weight="balanced", max_iter=1000)
    regression.fit(np.vstack([own, others]), np.repeat([0, 1], [len(own), len(others)]))
    return Line(np.ravel(regression.coef_).tolist(), float(np.ravel(regression.intercept_)[0]))


def _contrastive(codes: Tensor, people: Tensor) -> Tensor:
    """Supervised contrastive loss (Khosla et al. 2020): a person's own sessions against all others in the batch."""
    codes, itself = torch.nn.functional.normalize(codes), torch.eye(len(codes), dtype=torch.bool)
    likeness = (codes @ codes.T / _TEMPERATURE).masked_fill(itself, -1e4).log_softmax(1)
    return -likeness[(people[:, None] == people) & ~itself].mean()


def _fit_network(steps: Array, people: Array, seed: int, effort: float, combiner: Combiner) -> bytes:
    network, random, order = Autoencoder(steps, _HIDDEN, CODE, seed), np.random.default_rng(seed), np.argsort(people)
    _, firsts, counts = np.unique(people[order], return_index=True, return_counts=True)
    firsts, counts, sequences = firsts[counts > 1], counts[counts > 1], torch.from_numpy(steps[order])

    def loss() -> Tensor:
        chosen = random.choice(len(firsts), min(len(firsts), _PEOPLE_PER_BATCH), replace=False)
        chosen = np.repeat(chosen, _PER_PERSON * _PEOPLE_PER_BATCH // len(chosen))
        batch = sequences[firsts[chosen] + random.integers(counts[chosen])]
        # Shifting all of a person's sessions alike makes somebody new.
        shifts = _SHIFT * torch.randn(_PEOPLE_PER_BATCH, *batch.shape[1:])
        batch = batch + network.spread * shifts[np.unique(chosen, return_inverse=True)[1]]
        batch = batch + _NOISE * network.spread * torch.randn_like(batch)
        codes, errors = network(batch.masked_fill(torch.rand(*batch.shape[:2], 1) < _BLANKED, torch.nan))
        return _contrastive(codes, torch.from_numpy(chosen)) + errors.sum() / (~batch.isnan()).sum()

    optimise(network, loss, round(STEPS * effort), 1e-2, combiner)
    return network.export()


def fit_modality(name: str, rows: Array, seed: int, effort: float, combiner: Combiner) -> tuple[bytes, Line] | None:
    """None where too few people have left enough traces."""
    steps, sessions, labels = read_steps(rows, name), rows[rows["kind"] == SESSION], rows[rows["kind"] == SESSION_LABEL]
    verdicts = dict(labels[["key", "flag"]].tolist())
    genuine = np.array([verdicts.get(key, GENUINE) < FRAUD for key in sessions["key"].tolist()], bool)
    usable = np.flatnonzero(genuine & has_any(steps))
    people = np.unique(sessions["payer"][usable], return_inverse=True)[1]
    # In a large bank, all sessions of some people: a sample of everyone's would leave nobody a baseline.
    chosen = people < np.searchsorted(np.cumsum(np.bincount(people)), MOST_TRACES, "right") + 1
    steps, sessions, people = steps[usable[chosen]], sessions[usable[chosen]], people[chosen]
    if len(steps) < FEWEST_TRACES or (np.bincount(people) > 2 * FEWEST_SESSIONS).sum() < FEWEST_PEOPLE:
        return None
    random = np.random.default_rng(seed)
    held = random.random(len(steps)) < _HELD_OUT
    onnx = _fit_network(steps[~held], people[~held], seed, effort, combiner)

    # Just before each held-out session, somebody else tries the same account.
    own = np.flatnonzero(held)
    others = random.choice(own, len(own))
    own, others = own[people[own] != people[others]], others[people[own] != people[others]]
    probes = sessions[own]
    probes["key"] = 0
    mixed = np.insert(sessions, own, probes), np.insert(steps, own, steps[others], axis=0)
    errors, places = Modality(name, onnx, None).judge(*mixed, keep=True).errors, own + np.arange(len(own))
    places = places[~np.isnan(errors[places, 0])]
    return (onnx, fit_line(errors[places + 1], errors[places])) if len(places) >= FEWEST_PEOPLE else None
