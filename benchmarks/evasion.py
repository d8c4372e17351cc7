"""How many rings are still found when every gang evades, harder than any that training saw. All of it is simulated.

python benchmarks/evasion.py [--seed 10] [--effort 0.5]
"""

import argparse
import tempfile
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from harness import report

from ringfence.core.progress import say
from ringfence.core.rows import PAYMENT
from ringfence.engine.engine import Engine
from ringfence.engine.model import Model
from ringfence.engine.ring_search import PaymentLabels, search_rings
from ringfence.sources import simulator
from ringfence.sources.simulator import USUAL_END, Evasion
from ringfence.training.acting import batches
from ringfence.training.fit import fit_model
from ringfence.training.history import History
from ringfence.training.recipe import Recipe

SEED, EFFORT = 10, 0.5
# Each range lies wholly beyond what training makes.
UNSEEN = Evasion(pieces=(4, 6), slower=(4, 6), cover=(4, 8), drift=(3, 5), fresh_devices=1)
CUSTOMERS, DAYS = 2400, 80
WARM_UP_DAYS, LAST_DAYS = 20, 15  # rings that start in these are not judged: they lack a past, or time to end
SMALLEST_RING, MATCH_JACCARD, ALERT_RATE = 4, 0.5, 0.01  # as for the benchmark `rings`


class Trial:
    """A simulated bank, and its true rings."""

    def __init__(self, seed: int, evasion: Evasion | None, **size: int) -> None:
        bank = simulator.simulate(seed, evasion=evasion, **size)
        with tempfile.TemporaryDirectory() as folder:
            simulator.write_folder(bank, Path(folder))
            self.rows = (history := History(Path(folder))).rows
        payments, self.rings = self.rows[self.rows["kind"] == PAYMENT], defaultdict[str, list[int]](list)
        self.times, self.ends = payments["time"] / 1e6, np.column_stack([payments["payer"], payments["payee"]])
        schemes = {row["id"]: row["scheme"] for row in bank.payments if "scheme" in row}
        for number, payment in enumerate(history.payments(payments["seq"].tolist()).values()):
            if payment.id in schemes:
                self.rings[schemes[payment.id]].append(number)

    def accounts(self, payments: Any) -> set[int]:
        return set(self.ends[payments].ravel().tolist())

    def recalls(self, model: Model, judged: list[str], ring_budget: int, payment_budget: int) -> dict[str, float]:
        """The ring finder gets no labels, which would tell it the answer."""
        (engine := Engine(model)).apply(self.rows)
        numbers = np.arange(len(self.times), dtype=np.int32)
        log_odds = np.concatenate([engine.payments.score(part).log_odds for part in batches(numbers)])
        found = search_rings(engine, numbers, log_odds, PaymentLabels(self.rows[:0]))
        found = [self.accounts(ring.payments) for ring in sorted(found, key=lambda ring: -ring.suspicion.sum())]
        found = [ring for ring in found if len(ring) >= SMALLEST_RING][:ring_budget]
        true, alerted = [self.accounts(self.rings[name]) for name in judged], np.argsort(-log_odds)[:payment_budget]
        return {
            "found": np.mean([any(len(t & f) / len(t | f) > MATCH_JACCARD for f in found) for t in true]).item(),
            "alerted": np.mean([np.isin(self.rings[name], alerted).any() for name in judged]).item(),
            "reported_rings": len(found),
        }


def measure(seed: int = SEED, effort: float = EFFORT) -> dict[str, Any]:
    plain, evading = (Trial(seed + 1, evasion, customers=CUSTOMERS, days=DAYS) for evasion in (None, UNSEEN))
    rings = {name: ring for name, ring in plain.rings.items() if len(plain.accounts(ring)) >= SMALLEST_RING}
    days_left = {name: (USUAL_END - plain.times[ring[0]]) / 86_400 for name, ring in rings.items()}
    judged = [name for name, left in days_left.items() if LAST_DAYS < left < DAYS - WARM_UP_DAYS]
    budgets, recipe, arms = (len(rings), round(ALERT_RATE * len(plain.times))), Recipe(seed, effort=effort), {}
    history = Trial(seed, None).rows  # of another bank, in which nobody evades
    for arm in ("default", "hardened"):
        model = fit_model(history, USUAL_END * 10**6, replace(recipe, harden=arm == "hardened"), say)
        before, after = (trial.recalls(model, judged, *budgets) for trial in (plain, evading))
        arms[arm] = {name: [round(before[name], 3), round(after[name], 3)] for name in before}
        arms[arm] |= {f"{name}_retention": round(after[name] / before[name], 3) for name in ("found", "alerted")}
        say(f"{arm}: {arms[arm]}")
    return {
        "evasion_retention": arms["default"]["found_retention"],
        "simulated": True,
        "judged_rings": len(judged),
        "budgets": dict(zip(("rings", "payments"), budgets, strict=True)),
        "arms": arms,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=SEED)
    parser.add_argument("--effort", type=float, default=EFFORT)
    report(measure(**vars(parser.parse_args())))


if __name__ == "__main__":
    main()
