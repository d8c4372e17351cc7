"""Tries a stored model on a few made-up events, before anything depends on it."""

import numpy as np

from ..core.clock import HOUR
from ..core.errors import RingfenceError
from ..core.events import Event, Payment, Session, StaffSession
from ..core.home import Home
from ..core.rows import to_rows
from ..graph import grouping, hindsight
from .engine import Engine
from .model import Model, load_model, trees_fit

_PAYMENTS = 6


def vetted_model(home: Home, version: str) -> Model:
    model = load_model(home, version)
    try:
        _try_out(model)
    except Exception as error:  # onnxruntime's errors share no narrower base
        raise RingfenceError(f"Model {version} does not fit this release: {error}") from None
    return model


def _try_out(model: Model) -> None:
    events: list[Event] = [Session(id="s", time=HOUR, account="0"), StaffSession(id="w", time=HOUR, employee="e")]
    events += [
        Payment(id=str(at), time=(2 + at) * HOUR, payer=str(at % 2), payee=str(1 + at % 2), amount_minor=2_500)
        for at in range(_PAYMENTS)
    ]
    (engine := Engine(model)).apply(rows := to_rows(enumerate(events, 1)))
    if not all(np.isfinite(scores.log_odds).all() for scores in engine.judge(rows).values()):
        raise RingfenceError("it gives scores that are no numbers")
    flows, blank = hindsight.flows_of(engine.index, everyone := np.arange(_PAYMENTS)), np.zeros(_PAYMENTS)
    for name, trees in model.ring_trees.items():
        inputs = (
            grouping.describe_pairs(flows, blank, grouping.touching_pairs(flows))
            if name == "affinity"
            else hindsight.describe_flows(flows, blank, blank, everyone)
        )
        if not trees_fit(trees, inputs.shape[1]):
            raise RingfenceError("the ring finder has another shape")
