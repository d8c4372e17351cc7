"""The backtest report: one self-contained page."""

from collections import Counter
from collections.abc import Mapping, Sequence, Set
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import numpy as np
from markupsafe import Markup
from scipy.special import expit

from ..core import clock, money
from ..core.events import Payment
from ..core.tables import Array
from ..engine.model import Model
from ..graph import drawing
from ..graph.ring_profile import Ring
from .quality import calibration, measure_quality

_RINGS_DRAWN = 6


class Trial(NamedTuple):
    name: str
    simulated: bool
    model: Model
    cut: int
    payments: Sequence[Payment]
    truth: Array
    contenders: Mapping[str, Array]  # the product's log-odds first
    rings: Sequence[Ring]
    flagged: Set[int]  # seqs


def share_moved_when_flagged(amounts: Sequence[float], flagged: Sequence[bool]) -> float:
    """Of a ring's payments in time order, the share by value that came before the first flagged one."""
    before = next((at for at, flag in enumerate(flagged) if flag), len(amounts))
    return sum(amounts[:before]) / (sum(amounts) or 1)


def _draw(ring: Ring) -> Markup:
    dots = {member.account: drawing.Dot(member.account, member.role) for member in ring.members}
    arrows = [
        drawing.Arrow(p.payer or "", p.payee or "", f"{money.to_float(*p.compared):,.0f}")
        for p in ring.payments.values()
    ]
    return Markup(drawing.draw(dots, arrows))


def write_report(trial: Trial, path: Path) -> dict[str, Any]:
    """Returns its headline figures."""
    judged = ~np.isnan(trial.truth)
    fraud, log_odds = trial.truth[judged], next(iter(trial.contenders.values()))[judged]
    values = [payment.compared for payment in trial.payments]
    currency = Counter(code for _, code in values).most_common(1)[0][0]
    amounts = np.array([money.to_float(minor, code) * (code == currency) for minor, code in values])[judged]
    days = np.array([payment.time // clock.DAY for payment in trial.payments])[judged]
    contenders = trial.contenders if fraud.any() else {}
    qualities = {name: measure_quality(scores[judged], fraud, amounts, days) for name, scores in contenders.items()}
    moved = [
        share_moved_when_flagged(
            [minor * (code == ring.currency) for minor, code in (p.compared for p in ring.payments.values())],
            [seq in trial.flagged for seq in ring.payments],
        )
        for ring in trial.rings
        if next(iter(ring.payments.values())).time >= trial.cut
    ]
    summary = {
        "simulated": trial.simulated,
        "train_until": clock.to_iso(trial.cut),
        "payments_scored": len(trial.payments),
        "flagged": len(trial.flagged),
        "payments_judged": int(judged.sum()),
        "frauds_judged": int(fraud.sum()),
        "average_precision": next((round(quality.average_precision.value, 4) for quality in qualities.values()), None),
        "rings": len(trial.rings),
        "median_share_moved_when_flagged": round(float(np.median(moved)), 3) if moved else None,
    }
    top = sorted(enumerate(trial.rings, 1), key=lambda item: -item[1].money_in_minor * item[1].risk)[:_RINGS_DRAWN]
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    environment.filters |= {
        "percent": lambda share: f"{share:.1%}" if share >= 0.001 or not share else f"{share:.3%}",
        "whole": "{:,.0f}".format,
        "day": lambda micros: clock.to_iso(micros)[:10],
        "money": lambda minor, currency: f"{money.to_float(minor, currency):,.0f} {currency or ''}".strip(),
    }
    page = environment.from_string(Path(__file__).with_name("report.html").read_text(encoding="utf-8")).render(
        trial=trial,
        summary=summary,
        qualities=qualities,
        currency=currency or "",
        mixed_currencies=any(code != currency for _, code in values),
        fraud_money=float(amounts @ fraud),
        calibration=calibration(expit(log_odds), fraud) if qualities and trial.model.gives_probability else [],
        top_rings=[(f"R{number}", ring, _draw(ring)) for number, ring in top],
        colours=drawing.COLOURS,
    )
    path.write_text(page, encoding="utf-8")
    return summary
