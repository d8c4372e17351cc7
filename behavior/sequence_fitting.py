"""Chooses the columns that the sequence model reads, and trains it."""

import itertools
import math
from collections.abc import Callable, Iterable

import numpy as np
import torch
from torch import Tensor, nn

from ..core.descent import optimise
from ..core.networks import export_network, in_parts
from ..core.tables import Array
from ..core.teams import Combiner
from .encoder import CATEGORIES, NUMBERS, PER_CATEGORY, Columns, Encoder, forms_of
from .habits import Habits
from .model import Column
from .sequence import sequence_steps

MOST_ATTRIBUTES = 32
EPOCHS = 24
FEWEST_STEPS, MOST_STEPS = 60, 1_500
_FRAUDS, _GENUINE = 48, 208  # in a batch
_BLIND_SHARE = 0.1
_MOST_GENUINE = 300_000
_GIVES_AWAY = 0.95  # average precision


class SequenceNetwork(nn.Module):
    """`own` are the inputs that only this site has. They come in by a layer of their own, which is not federated."""

    def __init__(self, width: int, own: Array) -> None:
        super().__init__()
        self._common, self._own = np.setdiff1d(np.arange(width), own).tolist(), own.tolist()
        self.common = nn.Linear(len(self._common), 128)
        self.embed = nn.Sequential(nn.ReLU(), nn.Linear(128, 64), nn.ReLU())
        self.gru = nn.GRU(64, 32)
        self.judge = nn.Sequential(nn.Linear(32, 8), nn.LeakyReLU(0.1), nn.Linear(8, 1))
        self.own = nn.Linear(len(own), 128, bias=False) if len(own) else None

    def forward(self, steps: Tensor) -> Tensor:
        steps = steps.transpose(0, 1)
        first = (
            self.common(steps[..., self._common]) + self.own(steps[..., self._own]) if self.own else self.common(steps)
        )
        return self.judge(self.gru(self.embed(first))[1][0])


def _column(columns: Columns, name: str, *, attribute: bool) -> Column:
    """Whole numbers, such as merchant category codes, are read as categories too."""
    column = Column(name, attribute, category=attribute or name in CATEGORIES)
    if attribute or name in NUMBERS:
        numbers = columns.numbers(column)
        if len(np.unique(numbers := numbers[~np.isnan(numbers)])) > 1:
            forms = forms_of(numbers.clip(*np.quantile(numbers, [0.001, 0.999])).astype(float))
            column.scales = [
                *forms.mean(axis=0).tolist(),
                *np.maximum(forms.std(axis=0), 1e-3 * forms.std() + 1e-9).tolist(),
            ]
        column.category &= bool((numbers % 1 == 0).all())
    column.category = column.category and len(np.unique(columns.keys(column))) > 1
    return column


def _precision(columns: Columns, column: Column, payments: Array, fraud: Array, weights: Array) -> float:
    """Of this column alone. Rates are taken from every other example, and tried on the rest."""
    from sklearn.metrics import average_precision_score

    values = np.unique(columns.keys(column)[payments], return_inverse=True)[1]
    frauds, counts = (np.bincount(values[::2], part[::2], values.max() + 1) for part in (fraud * weights, weights))
    scores = [(frauds / (counts + 1))[values], *np.nan_to_num(np.outer([1, -1], columns.numbers(column)[payments]))]
    return max(float(average_precision_score(fraud[1::2], s[1::2], sample_weight=weights[1::2])) for s in scores)


def choose_columns(
    rows: Array, attributes: Iterable[str], payments: Array, fraud: Array, weights: Array, say: Callable[[str], None]
) -> list[Column]:
    columns, ranked = Columns(rows), list[tuple[float, Column]]()
    for name in sorted(attributes):
        column = _column(columns, name, attribute=True)
        if (precision := _precision(columns, column, payments, fraud, weights)) > _GIVES_AWAY:
            say(f"The column {name!r} gives the label away, so it is not learned from")
        elif column.category or column.scales:
            ranked.append((precision, column))
    chosen = [_column(columns, name, attribute=False) for name in (*NUMBERS, *CATEGORIES)]
    chosen += [column for _, column in sorted(ranked, key=lambda pair: -pair[0])[:MOST_ATTRIBUTES]]
    return [column for column in chosen if column.category or column.scales]


def with_every_column(chosen: list[Column]) -> list[Column]:
    """Sites share weights, so each reads all the standard columns, whether or not it has them."""
    scales = {column.name: column.scales for column in chosen if not column.attribute}
    standard = [Column(name, False, False, scales.get(name, [0.0, 0.0, 1.0, 1.0])) for name in NUMBERS]
    standard += [Column(name, False, True) for name in CATEGORIES]
    return standard + [column for column in chosen if column.attribute]


def attribute_inputs(columns: list[Column], encoder: Encoder) -> Array:
    """Where the encoder puts further columns: last among the categories, and last among the numbers."""
    of_categories = np.repeat([column.attribute for column in columns if column.category], PER_CATEGORY)
    of_numbers = np.repeat([column.attribute for column in columns if column.scales], 3)
    first_number = encoder.encoded.shape[1] - len(of_numbers)
    return np.append(np.flatnonzero(of_categories), first_number + np.flatnonzero(of_numbers))


def blinded(habits: Habits, encoder: Encoder, payments: Array, blind: Array) -> Array:
    """Steps, some of them as they would be long after the last label."""
    steps = sequence_steps(habits, encoder, payments)
    steps[np.flatnonzero(blind)[:, None], :, encoder.from_labels] = 0
    return steps


def fit_sequence(
    habits: Habits,
    encoder: Encoder,
    payments: Array,
    fraud: Array,
    weights: Array,
    seed: int,
    effort: float,
    own: Array,
    combiner: Combiner,
) -> bytes:
    """Frauds are drawn more often than they occur, and the output is shifted back towards the true base rate."""
    torch.manual_seed(seed)
    network, random = SequenceNetwork(encoder.encoded.shape[1] + 2, own), np.random.default_rng(seed)
    wanted = EPOCHS * fraud.sum() * combiner.sites / _FRAUDS  # as for all sites' frauds, if each has as many
    count = max(round(effort * min(max(wanted, FEWEST_STEPS), MOST_STEPS)), 20)
    targets, turns = (torch.arange(_FRAUDS + _GENUINE) < _FRAUDS).float(), itertools.count()
    frauds = random.choice(payments[fraud], (count, _FRAUDS), p=weights[fraud] / weights[fraud].sum())
    others = random.choice(payments[~fraud], _MOST_GENUINE, p=weights[~fraud] / weights[~fraud].sum())
    genuine = random.choice(others, (count, _GENUINE))

    def risks(numbers: Array) -> Array:
        return network(torch.from_numpy(sequence_steps(habits, encoder, numbers)))[:, 0].sigmoid().detach().numpy()

    def loss() -> Tensor:
        if (turn := next(turns)) == count // 4:
            # From here on, half of the genuine payments are those that look like fraud: they teach the most.
            distinct, times = np.unique(others, return_counts=True)
            odds = times * (in_parts(risks, distinct).astype(float) + 1e-9)
            genuine[:, ::2] = random.choice(distinct, genuine[:, ::2].shape, p=odds / odds.sum())
        batch = np.append(frauds[turn], genuine[turn])
        steps = blinded(habits, encoder, batch, random.random(len(batch)) < _BLIND_SHARE)
        return nn.functional.binary_cross_entropy_with_logits(network(torch.from_numpy(steps))[:, 0], targets)

    optimise(network, loss, count, 8e-3, combiner)
    with torch.no_grad():
        network.judge[-1].get_parameter("bias").add_(
            math.log(weights[fraud].sum() / weights[~fraud].sum() * _GENUINE / _FRAUDS)
        )
    return export_network(network, {"steps": sequence_steps(habits, encoder, payments[:2])}, ["log_odds"])
