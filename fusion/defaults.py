"""Fixed weights, for a home with no model and for a model with no labels."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..core.tables import Array
from .fusion import Curve, Fusion

BIAS = -6.0

# An investigator's word counts whatever the trees learned: they rarely see such an account pay again.
CONFIRMED = (Curve("payer_confirmed", [0, 1], [0, 6]), Curve("payee_confirmed", [0, 1], [0, 6]))
_KNOWN_FRAUD = (
    *CONFIRMED,
    Curve("payee_frauds_received_month", [0, 1, 3], [0, 1.5, 2.5]),
    Curve("credential_fraud", [0, 1], [0, 2.5]),
    Curve("payer_shares_with_fraud", [0, 1], [0, 1.5]),
    Curve("payee_shares_with_fraud", [0, 1], [0, 1.5]),
)

BASELINE = Fusion(
    BIAS,
    (
        *_KNOWN_FRAUD,
        Curve("amount_deviation", [1, 4], [0, 2.5]),
        Curve("payments_hour", [2, 10], [0, 1.5]),
        Curve("paid_before", [0, 1], [1, 0]),
        Curve("device_is_new", [0, 1], [0, 1]),
        Curve("payer_fan_out_days", [1, 6], [0, 2]),
        Curve("payee_fan_in_days", [1, 6], [0, 2]),
        Curve("cluster4d_chain", [0, 3], [0, 2]),
        Curve("cluster4d_scatter_gather", [0, 2], [0, 2]),
        Curve("cluster4d_cycle", [2, 3], [0, 2.5]),
    ),
)

_PERCENTILE_WEIGHTS = {
    "amount_deviation": 0.15,
    "payments_hour": 0.05,
    "payer_rare_sharing": 0.05,
    "payer_new_cards": 0.05,
    "device_is_new": 0.05,
}
_TAILS = np.geomspace(1, 1e-4, 33)


def gnn_term(weight: float, usual: float) -> Curve:
    """The network's log-odds, taken directly."""
    return Curve("gnn_payment", [usual - 40, usual + 40], [-40 * weight, 40 * weight])


def averaged_with_gnn(fusion: Fusion) -> Fusion:
    """For planted rings. Trees that are given the network's output learn to trust its view of the planting itself."""
    return replace(fusion, trees=fusion.trees and fusion.trees.scaled(0.5), curves=[gnn_term(0.5, 0.0)])


def on_percentiles(codes: Sequence[str], signals: Array) -> list[Curve]:
    """Each signal adds its weight times the surprise, -ln(share of payments as high), of its value."""
    curves = list(_KNOWN_FRAUD)
    for code, weight in _PERCENTILE_WEIGHTS.items():
        seen = np.sort(signals[:, codes.index(code)]) if code in codes else np.empty(0)
        seen = seen[~np.isnan(seen)]
        if len(seen):
            values = np.unique(np.quantile(seen, 1 - _TAILS, method="lower"))
            as_high = 1 - np.searchsorted(seen, values) / len(seen)
            curves.append(Curve(code, values.tolist(), (-weight * np.log(as_high)).tolist()))
    return curves
