"""The sequence model, fitted in folds, so that the meta-learner sees it only on payments that it did not learn from."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import msgspec
import numpy as np

from ..behavior.encoder import Encoder
from ..behavior.model import BehaviorModel, Encoding
from ..behavior.sequence import SequenceScorer
from ..behavior.sequence_fitting import attribute_inputs, blinded, choose_columns, fit_sequence, with_every_column
from ..core.networks import in_parts
from ..core.rows import in_stretches
from ..core.tables import Array
from ..core.teams import Team
from ..engine.engine import Engine
from .examples import FOLDS, Examples
from .recipe import Recipe


def with_sequence(
    engine: Engine,
    rows: Array,
    attributes: Iterable[str],
    examples: Examples,
    blind: Array,
    recipe: Recipe,
    say: Callable[[str], None],
    team: Team,
) -> tuple[BehaviorModel, Array]:
    """The engine holds `rows`. Returns its behaviour model with the networks, and each example's held-out log-odds."""
    say("Training the sequence model")
    payments, fraud, weights = examples.payments, examples.fraud, examples.represents * examples.emphasis
    columns = choose_columns(rows, attributes, payments, fraud, weights, say)
    encoding = Encoding(with_every_column(columns) if team.federated else columns, recipe.label_delay)
    encoder, habits, behavior = Encoder(encoding), engine.habits, engine.model.behavior
    for stretch in in_stretches(rows):
        encoder.take(stretch, keep=True)
    networks, held_out = dict(behavior.networks), np.zeros(len(payments), np.float32)
    own = attribute_inputs(encoding.columns if team.federated else [], encoder)
    for fold in range(FOLDS):
        seen, seed, name = examples.folds != fold, recipe.seed * FOLDS + fold, f"sequence{fold}"
        networks[name] = fit_sequence(
            habits, encoder, payments[seen], fraud[seen], weights[seen], seed, recipe.effort, own, team.combiner(name)
        )
        run = SequenceScorer(habits, encoder, [networks[name]]).run
        held_out[~seen] = in_parts(
            lambda at, run=run: run(blinded(habits, encoder, payments[at], blind[at]))[:, 0], np.flatnonzero(~seen)
        )
    return replace(
        behavior, learned=msgspec.structs.replace(behavior.learned, encoding=encoding), networks=networks
    ), held_out
