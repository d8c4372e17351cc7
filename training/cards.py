"""What a model's card says of its quality. Every score here is from a fold that had not learned from that payment."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..core.events import Payment
from ..core.home import Home
from ..core.rows import PAYMENT, word_code
from ..core.tables import Array
from ..engine.journal import Journal
from ..engine.model import Model
from .examples import Examples
from .quality import average_precision

ALERT_SHARE = 0.01
FEWEST_FRAUDS = 10  # with fewer, a rate would be mostly chance
_MOST_CHANNELS = 20
_BORDERS = (10, 100, 1_000, 10_000, 100_000)
_BANDS = ("under 10", "10 to 100", "100 to 1,000", "1,000 to 10,000", "10,000 to 100,000", "100,000 or more")


def held_out_quality(rows: Array, examples: Examples, log_odds: Array) -> dict[str, Any]:
    """All segments share one threshold, which flags the riskiest `ALERT_SHARE` of all payments."""
    payments, fraud, weights = rows[rows["kind"] == PAYMENT][examples.payments], examples.fraud, examples.represents
    flagged = log_odds > np.quantile(log_odds, 1 - ALERT_SHARE, weights=weights, method="inverted_cdf")

    def segment(own: Array) -> dict[str, Any]:
        frauds, alerts, caught = (float(weights[own & part].sum()) for part in (fraud, flagged, fraud & flagged))
        rates = dict.fromkeys(("average_precision", "recall", "precision"))
        if frauds >= FEWEST_FRAUDS:
            rates["average_precision"] = round(average_precision(log_odds[own], fraud[own], weights[own]), 4)
            rates["recall"] = round(caught / frauds, 4)
        if alerts >= FEWEST_FRAUDS:
            rates["precision"] = round(caught / alerts, 4)
        return {"payments": round(weights[own].sum()), "frauds": round(frauds), "alerts": round(alerts)} | rates

    channels, counts = np.unique(payments["channel"], return_counts=True)
    bands, foreign = np.digitize(payments["amount"], _BORDERS), np.isnan(payments["amount"])
    by_amount = {name: (bands == at) & ~foreign for at, name in enumerate(_BANDS)} | {"other currencies": foreign}
    overall = segment(np.ones(len(payments), bool))
    return {
        "held_out_average_precision": overall["average_precision"],
        "quality": {
            "overall": overall,
            "channels": {
                f"#{code}" if code else "(none)": segment(payments["channel"] == code)
                for code in channels[np.argsort(-counts, kind="stable")][:_MOST_CHANNELS].tolist()
            },
            "amounts": {name: segment(own) for name, own in by_amount.items() if own.any()},
        },
    }


def with_channel_names(home: Home, rows: Array, model: Model) -> Model:
    """Training sees only a hash of each channel. The journal has the name, with any of its payments."""
    if "quality" not in model.card:
        return model
    latest, quality = rows[rows["kind"] == PAYMENT][::-1], model.card["quality"]
    with Journal(home) as journal:
        entries = journal.at(latest["seq"][np.unique(latest["channel"], return_index=True)[1]].tolist())
    found = (entry.event.channel for entry in entries.values() if isinstance(entry.event, Payment))
    names = {f"#{word_code(name)}": name.lower() for name in found if name}
    channels = {names.get(code, code): segment for code, segment in quality["channels"].items()}
    return replace(model, card={**model.card, "quality": quality | {"channels": channels}})
