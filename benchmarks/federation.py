"""Three sites on `cards`: trained on their pooled payments, federated, and each alone.

python benchmarks/federation.py --data ../shared/data [--split regions|banks] [--effort 0.3] [--days N] [--epsilon E]
"""

import argparse
import json
import runpy
import tempfile
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from harness import report

from ringfence.core import clock
from ringfence.core.progress import say
from ringfence.core.rows import PAYMENT
from ringfence.core.teams import ALONE, Team
from ringfence.engine.cluster import private_ray
from ringfence.training.federation import Terms, federate
from ringfence.training.recipe import Recipe

SITES, EFFORT = 3, 0.3


def by_bank(past: pd.DataFrame) -> pd.Series:
    """Customers are dealt out at random, so every merchant is seen in part by every site."""
    payers = np.sort(past.payer.unique())
    return pd.Series(np.random.default_rng(0).permutation(len(payers)) % SITES, payers)


def by_region(past: pd.DataFrame) -> pd.Series:
    """Customers shop near home, so who pays whom gives a map. It is cut like a cake, into equal numbers of them."""
    from scipy.sparse import coo_array, diags_array
    from scipy.sparse.linalg import svds

    (payers, names), merchants = pd.factorize(past.payer, sort=True), pd.factorize(past.merchant)[0]
    visits = coo_array((np.ones(len(past)), (payers, merchants))).tocsr()
    scaled = diags_array(visits.sum(axis=1) ** -0.5) @ visits @ diags_array(visits.sum(axis=0) ** -0.5)
    east, north, flat = svds(scaled, 3, random_state=0)[0].T
    return pd.Series(np.arctan2(north / flat, east / flat).argsort().argsort() * SITES // len(names), names)


def scored(folder: Path, cut: int, recipe: Recipe, arms: Iterable[str], team: Team) -> pd.DataFrame:
    """Each arm's log-odds for the folder's payments from the cut on."""
    from ringfence.engine.engine import Engine
    from ringfence.training.acting import batches
    from ringfence.training.fit import fit_model
    from ringfence.training.history import History

    rows = (history := History(folder)).rows
    payments = rows[rows["kind"] == PAYMENT]
    later = np.flatnonzero(payments["time"] >= cut).astype(np.int32)
    scores = {"id": [event.id for event in history.payments(payments["seq"][later].tolist()).values()]}
    for arm in arms:
        model = fit_model(rows[rows["time"] < cut], cut, recipe, say, team=team if arm == "federated" else ALONE)
        (engine := Engine(model)).apply(rows)
        scores[arm] = np.concatenate([engine.payments.score(part).log_odds for part in batches(later)])
    return pd.DataFrame(scores)


def measure(
    data: Path, split: str = "regions", effort: float = EFFORT, days: int | None = None, epsilon: float | None = None
) -> dict[str, Any]:
    import ray

    benchmark, judge = data / "benchmarks/cards", runpy.run_path(str(data / "../bench/score.py"))
    task = json.loads((benchmark / "task.json").read_text())
    cut, terms = pd.Timestamp(task["train_until"]), Terms(SITES, effort, epsilon)
    recipe = Recipe(label_delay=clock.parse_duration("label_delay", task["label_delay"]), effort=effort)
    payments, labels = (pd.read_parquet(benchmark / f"input/{name}.parquet") for name in ("transactions", "labels"))
    if days:
        payments = payments[payments.time >= cut - pd.Timedelta(days=days)]
    homes = {"regions": by_region, "banks": by_bank}[split](payments[payments.time < cut])
    sites = payments.payer.map(homes).fillna(0)  # the few customers who first pay after the cut

    with tempfile.TemporaryDirectory() as scratch:

        def work(name: str, own: pd.DataFrame, *arms: str) -> partial[pd.DataFrame]:
            (folder := Path(scratch, name)).mkdir()
            own.to_parquet(folder / "transactions.parquet", index=False)
            labels[labels.id.isin(own.id)].to_parquet(folder / "labels.parquet", index=False)
            return partial(scored, folder, cut.value // 1000, recipe, arms)

        works = {f"site{n}": work(f"site{n}", payments[sites == n], "federated", "alone") for n in range(SITES)}
        with private_ray():
            pooling = ray.remote(num_cpus=0)(lambda work: work(ALONE)).remote(work("pooled", payments, "pooled"))
            at_sites, pooled = federate(works, terms, say), ray.get(pooling)

    rows = pd.concat(scores.assign(site=site) for site, scores in at_sites.items()).merge(pooled)
    rows = pd.read_parquet(benchmark / "truth.parquet").merge(rows, how="left").merge(payments[["id", "payer"]])

    def precisions(rows: pd.DataFrame) -> dict[str, float]:
        arms = ("pooled", "federated", "alone")
        return {arm: round(judge["transaction_metrics"](rows.assign(score=rows[arm]))["ap"], 4) for arm in arms}

    overall, shared = precisions(rows), sites.groupby(payments.merchant).transform("nunique") > 1
    return {
        "federated_ratio": round(overall["federated"] / overall["pooled"], 3),
        "ap": overall,
        "ap_by_site": {site: precisions(own) for site, own in rows.groupby("site")},
        "share_paid_to_merchants_of_several_sites": round(float(shared.mean()), 3),
        "method": {"split": split, "effort": effort, "days": days, **terms.summary()},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--split", choices=("regions", "banks"), default="regions")
    parser.add_argument("--effort", type=float, default=EFFORT)
    parser.add_argument("--days", type=int, help="of history before the cut; by default all")
    parser.add_argument("--epsilon", type=float)
    report(measure(**vars(parser.parse_args())))


if __name__ == "__main__":
    main()
