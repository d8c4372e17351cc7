"""Fixed weights, for a home with no model and for a model with no labels."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..core.tables import Array
from .budget import Thresholds
from .fusion import Curve, Fusion
from .rules import RISKY_LOGIN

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
_THREAT = Curve("threat_match", [0, 1], [0, 6])
# Beside any trees, which would see too few of these to learn them.
UNLEARNED = (_THREAT, Curve("session_risk", [-3.5, -2, 2], [0, 3, 6]), Curve("staff_led_payee", [2, 4], [0, 3]))

LOGINS = Fusion(
    BIAS,
    (
        _THREAT,
        Curve("credential_fraud", [0, 1], [0, 3]),
        Curve("intruders_device", [0, 1], [0, 7.5]),
        Curve("device_is_new", [0, 1], [0, 2.5]),
        Curve("device_is_recent", [0, 1], [0, 2.2]),
        Curve("device_accounts", [3, 8, 19, 20], [0, 2, 2, 0]),
        Curve("place_distance", [100, 1000], [0, 1.5]),
        Curve("new_country", [0, 1], [0, 2.6]),
        Curve("country_hop", [0, 1], [0, 2.6]),
        Curve("travel_speed", [700, 1200], [0, 5.1]),
        Curve("usual_login_hour", [0, 0.08], [0.8, 0]),
        Curve("logins_hour", [3, 10], [0, 2]),
        *(Curve(f"{name}_error", [-4, 0, 6], [-1, 0, 7]) for name in ("typing", "mouse", "touch")),
        Curve("navigation_error", [-4, 0, 4], [-0.3, 0, 1.5]),
    ),
    thresholds=Thresholds(step_up=RISKY_LOGIN, review=4.0),
)

STAFF = Fusion(
    BIAS,
    (
        Curve("megabytes_z", [2, 4.5, 10], [0, 3, 7]),
        Curve("bulk_download", [1.8, 3.3, 6], [0, 3.3, 4]),
        Curve("accounts_z", [2.5, 5, 10], [0, 5, 9]),
        Curve("amount_z", [2.5, 5.5, 10], [0, 5, 8]),
        Curve("minutes_z", [3, 6], [0, 1]),
        *(Curve(f"{name}_drift", [2.2, 4, 7], [0, 5, 7]) for name in ("megabytes", "accounts", "amount")),
        Curve("off_hours", [2, 4.7, 10], [0, 5.4, 7]),
        Curve("unusual_weekend", [0, 1], [0, 1.5]),
        Curve("rare_systems", [0.3, 0.9, 3], [0, 5.7, 9]),
        Curve("dormant_accounts", [0.5, 1.7, 8], [0, 5.2, 9]),
        Curve("shared_accounts", [0.85, 1.4, 8], [0, 5.2, 9]),
        Curve("common_payee", [1, 2, 3, 6], [0, 1, 5.5, 9]),
        Curve("later_frauds", [1, 3, 6], [0, 4, 8]),
    ),
    thresholds=Thresholds(step_up=-1.0, review=-1.0),
)

BASELINE = Fusion(
    BIAS,
    (
        *_KNOWN_FRAUD,
        *UNLEARNED,
        Curve("amount_deviation", [1, 4], [0, 2.5]),
        Curve("amount_drift", [3, 6], [0, 1.5]),
        Curve("newcomer_deviation", [2, 4], [0, 1]),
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
    "amount_drift": 0.03,
    "behavior_score": 0.05,
    "payments_hour": 0.05,
    "payer_rare_sharing": 0.05,
    "payer_new_cards": 0.05,
    "device_is_new": 0.05,
}
_TAILS = np.geomspace(1, 1e-4, 33)


def network_term(code: str, weight: float, usual: float) -> Curve:
    """A network's log-odds, taken directly."""
    return Curve(code, [usual - 40, usual + 40], [-40 * weight, 40 * weight])


def averaged_with_gnn(fusion: Fusion) -> Fusion:
    """For planted rings. Trees that are given the network's output learn to trust its view of the planting itself."""
    return replace(
        fusion, trees=fusion.trees and fusion.trees.scaled(0.5), curves=[network_term("gnn_payment", 0.5, 0.0)]
    )


def on_percentiles(codes: Sequence[str], signals: Array) -> list[Curve]:
    return [*_KNOWN_FRAUD, *_surprises(codes, signals, _PERCENTILE_WEIGHTS)]


def staff_percentiles(codes: Sequence[str], signals: Array) -> list[Curve]:
    return _surprises(codes, signals, {"session_error": 0.1, "week_error": 0.05})


def _surprises(codes: Sequence[str], signals: Array, weights: dict[str, float]) -> list[Curve]:
    """Each signal adds its weight times the surprise, -ln(share of events as high), of its value."""
    curves = []
    for code, weight in weights.items():
        seen = np.sort(signals[:, codes.index(code)]) if code in codes else np.empty(0)
        seen = seen[~np.isnan(seen)]
        if len(seen):
            values = np.unique(np.quantile(seen, 1 - _TAILS, method="lower"))
            as_high = 1 - np.searchsorted(seen, values) / len(seen)
            curves.append(Curve(code, values.tolist(), (-weight * np.log(as_high)).tolist()))
    return curves
