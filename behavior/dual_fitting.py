"""Trains both halves of the behaviour score. Neither needs labels."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from ..core.biometrics import MODALITIES
from ..core.descent import optimise
from ..core.networks import in_parts, load_network
from ..core.rows import in_stretches
from ..core.tables import Array
from ..core.teams import ALONE, Combiner, Team
from .autoencoder import Autoencoder
from .biometric_fitting import fit_line, fit_modality
from .dual import payment_errors, payment_steps
from .habits import RECENT, Habits
from .model import BehaviorModel, Learned, Line

FEWEST_SEQUENCES, MOST_SEQUENCES = 500, 40_000
STEPS = 400
_BATCH, _HIDDEN, _CODE = 128, 24, 8
_MOST_SWAPPED = 3
_MARGIN = 0.5


def _fit_payments(rows: Array, seed: int, effort: float, combiner: Combiner) -> tuple[bytes, Line] | None:
    habits, random = Habits(), np.random.default_rng(seed)
    for stretch in in_stretches(rows):
        habits.take(stretch, keep=True)
    entries = habits.baselines.tables.entries[: habits.baselines.count]
    usable = np.flatnonzero((entries["count"] >= _MOST_SWAPPED) & (entries["mark"] < 0)).astype(np.int32)
    if len(usable) < FEWEST_SEQUENCES:
        return None
    recent = habits.recent(random.permutation(usable)[:MOST_SEQUENCES])
    # The contrast: the same sequences, with somebody else making the last few payments.
    kept = np.arange(RECENT) < RECENT - random.integers(1, _MOST_SWAPPED + 1, (len(recent), 1))
    own, others = payment_steps(habits, recent), payment_steps(habits, recent, np.where(kept, recent, recent[::-1]))
    network, pairs = Autoencoder(own, _HIDDEN, _CODE, seed), torch.from_numpy(np.stack([own, others]))

    def loss() -> Tensor:
        batch = pairs[:, random.integers(len(own), size=_BATCH)].flatten(0, 1)
        last, earlier = (error.view(2, -1) for error in payment_errors(network(batch)[1], ~batch.isnan()))
        return (last[0] + earlier[0] + 2 * (_MARGIN + last[0] - last[1]).relu()).mean()

    optimise(network, loss, round(STEPS * effort), 1e-2, combiner)
    exported = load_network(onnx := network.export())

    def errors(steps: Array) -> Array:
        return np.column_stack(payment_errors(exported.run(["errors"], {"steps": steps})[0], ~np.isnan(steps)))

    return onnx, fit_line(in_parts(errors, own, 2), in_parts(errors, others, 2))


def fit_dual(rows: Array, seed: int, effort: float, say: Callable[[str], None], team: Team = ALONE) -> BehaviorModel:
    say("Training the behaviour autoencoders")
    fitted = {name: fit_modality(name, rows, seed, effort, team.combiner(name)) for name in MODALITIES}
    fitted["payments"] = _fit_payments(rows, seed, effort, team.combiner("payments"))
    lines = {name: part[1] for name, part in fitted.items() if part}
    networks = {name: part[0] for name, part in fitted.items() if part}
    return BehaviorModel(Learned(lines.pop("payments", None), lines), networks)
