"""The behaviour scorers, on public data and on simulated staff.

python benchmarks/behavior.py --data ../shared/data [--runs cards,keystrokes,mouse,staff] [--tuning]

With --tuning, the keystroke and mouse runs use enrolment data alone, and the staff run other seeds.
"""

import argparse
import runpy
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from detection import backtest
from harness import report
from sklearn.metrics import roc_auc_score, roc_curve

from ringfence.behavior.dual_fitting import fit_dual
from ringfence.core.cards import CardHasher
from ringfence.core.clock import DAY, HOUR
from ringfence.core.fields import Micros
from ringfence.core.intake import Intake
from ringfence.core.progress import say
from ringfence.core.rows import SESSION, STAFF, STAFF_LABEL, to_rows
from ringfence.engine.answers import Answerer
from ringfence.engine.engine import Engine
from ringfence.engine.model import Model
from ringfence.sources import simulator
from ringfence.sources.simulator import insiders
from ringfence.training.history import History
from ringfence.training.recipe import Recipe
from ringfence.training.staff import with_staff

IMPOSTOR_FOLDS = 5
EVENTS_PER_SESSION = 1_000
CUSTOMERS, DAYS, ALERT_SHARE = 8_000, 130, 0.01
INTAKE = Intake(CardHasher(b"benchmark"))


def sessions(fields: Iterable[dict[str, Any]], start: int = 0) -> Any:
    times = ((n, one | {"id": str(n), "time": Micros(n * HOUR // 10)}) for n, one in enumerate(fields, start + 1))
    return to_rows((n, INTAKE.session(one)) for n, one in times)


def enrolled(enrolment: Any) -> Engine:
    (engine := Engine(Model(behavior=fit_dual(enrolment, 0, 1.0, say)))).apply(enrolment)
    return engine


def errors(engine: Engine, tried: Any, modality: str) -> Any:
    """Dry runs, so that no tested session is ever in a baseline."""
    return np.nan_to_num(engine.judge(tried)[SESSION].signals[:, engine.logins.columns[f"{modality}_error"]])


def cards(data: Path, tuning: bool) -> dict[str, float]:
    judge, benchmark = runpy.run_path(str(data / "../bench/score.py")), data / "benchmarks/cards"
    with tempfile.TemporaryDirectory() as folder:
        cost, figures = backtest(benchmark, "", 0, out := Path(folder)), judge["judge"](benchmark, out)
        (scores := pd.read_parquet(out / "scores.parquet")).assign(score=scores.sequence).to_parquet(
            out / "scores.parquet"
        )
        return figures | cost | {"sequence_ap": judge["judge"](benchmark, out)["ap"]}


def keystrokes(data: Path, tuning: bool) -> dict[str, float]:
    table = pd.read_csv(data / "behavior/cmu_keystroke.csv.gz")
    table["turn"], people = table.groupby("subject").cumcount(), table.subject.unique()
    holds, gaps = (1000 * table.filter(regex=f"^{kind}\\.").to_numpy() for kind in ("H", "DD"))
    cut, tried_from = (100, 5) if tuning else (200, 0)
    own = table[(table.turn >= cut) & (table.turn < 2 * cut)]
    enrolment, tries = (
        table[table.turn < cut].sort_values("turn"),
        table[table.turn.between(tried_from, tried_from + 4)],
    )

    def typed(rows: Any, account: Any = None, start: int = 0) -> Any:
        fields = (
            {"account": account or s, "key_holds_ms": holds[at], "key_gaps_ms": gaps[at]}
            for at, s in rows.subject.items()
        )
        return sessions(fields, start)

    # A tested impostor is in no network's training, and in no baseline.
    scored: dict[str, list[Any]] = {person: [] for person in people}
    for fold in range(1 if tuning else IMPOSTOR_FOLDS):
        unseen = people[fold::IMPOSTOR_FOLDS]
        shared = enrolled(seen := typed(enrolment[~enrolment.subject.isin(unseen)]))
        for person in people:
            engine = shared
            if person in unseen:
                (engine := Engine(shared.model)).apply(seen)
                engine.apply(typed(enrolment[enrolment.subject == person], start=len(table)))
            tried = pd.concat(
                [own[own.subject == person], tries[tries.subject.isin(unseen) & (tries.subject != person)]]
            )
            scored[person].append(
                (tried.subject != person, errors(engine, typed(tried, person, 2 * len(table)), "typing"))
            )
    return {"keystroke_eer": float(np.mean([equal_error_rate(*np.hstack(folds)) for folds in scored.values()]))}


def equal_error_rate(impostor: Any, scores: Any) -> float:
    false_alarms, hits, _ = roc_curve(impostor, scores, drop_intermediate=False)
    return float(np.interp(0, false_alarms - (1 - hits), false_alarms))


def _trace(events: Any) -> dict[str, Any]:
    button = np.where(events.button == "Scroll", 2, events.state.isin(["Pressed", "Drag"]))
    time = np.maximum.accumulate(events.client_timestamp_ms.to_numpy())
    return {"time_ms": time, "x": events.x.to_numpy(), "y": events.y.to_numpy(), "button": button}


def mouse(data: Path, tuning: bool) -> dict[str, float]:
    train, test = (pd.read_parquet(data / f"behavior/balabit/{name}.parquet") for name in ("train", "test"))
    train["part"] = train.groupby("session", observed=True).cumcount() // EVENTS_PER_SESSION
    parts = [
        (user, session, {"account": user, "mouse": _trace(events)})
        for (_, user, session), events in train.groupby(["part", "user", "session"], observed=True)
    ]
    if tuning:
        held, random = set(train.groupby("user", observed=True).session.last()), np.random.default_rng(0)
        tried = [fields for _, session, fields in parts if session in held]
        tried += [
            fields | {"account": other}
            for fields in tried
            if (other := random.choice(train.user.unique())) != fields["account"]
        ]
        impostor = np.arange(len(tried)) >= sum(session in held for _, session, _ in parts)
        parts = [part for part in parts if part[1] not in held]
    else:
        labels = pd.read_csv(data / "behavior/balabit/test_labels.csv").set_index("filename").is_illegal
        groups = list(test.groupby(["user", "session"], observed=True))
        tried = [{"account": user, "mouse": _trace(events)} for (user, _), events in groups]
        impostor = labels[[session for (_, session), _ in groups]]
    engine = enrolled(sessions(fields for *_, fields in parts))
    return {"mouse_auc": float(roc_auc_score(impostor, errors(engine, sessions(tried, len(parts)), "mouse")))}


def fixed_rules(table: Any) -> Any:
    """The limits that the simulated bank sets. Among sessions that break as many, the largest download comes first."""
    hours = table.time.dt.hour
    broken = [table.megabytes > insiders.MOST_MEGABYTES, table.accounts.map(len) > insiders.MOST_ACCOUNTS]
    broken += [(hours < insiders.FIRST_HOUR) | (hours >= insiders.LAST_HOUR)]
    broken += [2 * table.systems.map(lambda used: not set(used).isdisjoint(insiders.ADMIN_SYSTEMS))]
    return sum(broken) + table.megabytes.rank(pct=True) / 2


def recalls(truth: Any) -> dict[str, Any]:
    """An insider's scheme is caught if any of its own sessions raises an alert."""
    schemes = truth[truth.fraud].groupby(["fraud_type", "scheme"]).alert.any().groupby("fraud_type")
    return {
        "min_recall": schemes.mean().min(),
        "schemes": schemes.size().to_dict(),
        "recall": schemes.mean().round(3).to_dict(),
        "recall_of_sessions": truth[truth.fraud].groupby("fraud_type").alert.mean().round(3).to_dict(),
        "false_alerts": truth[~truth.fraud].groupby(truth.occasion.fillna("ordinary")).alert.mean().round(4).to_dict(),
    }


def simulated_staff(seed: int) -> tuple[Any, Any]:
    with tempfile.TemporaryDirectory() as name:
        simulator.write_folder(simulator.simulate(seed, CUSTOMERS, DAYS), folder := Path(name))
        (folder / "sessions.parquet").unlink()
        table = pd.read_parquet(folder / "staff.parquet").merge(pd.read_parquet(folder / "truth_of_staff.parquet"))
        return History(folder).rows, table


def staff(data: Path, tuning: bool) -> dict[str, Any]:
    """Trained on one simulated bank, with and without its labels, and tried on others."""
    seeds, tables = (0, 1) if tuning else (100, 101, 102, 103), {}
    rows = simulated_staff(seeds[0])[0]
    models = {
        name: with_staff(Model(), known, int(rows["time"].max()), Recipe(label_delay=14 * DAY), say)
        for name, known in (("staff", rows), ("staff_no_labels", rows[rows["kind"] != STAFF_LABEL]))
    }
    for seed in seeds[1:]:
        rows, table = simulated_staff(seed)
        scores = {"staff_rules": fixed_rules(table)}
        for name, model in models.items():
            (engine := Engine(model)).apply(rows if name == "staff" else rows[rows["kind"] != STAFF_LABEL])
            scored = engine.staff.score(np.arange(engine.count(STAFF), dtype=np.int32))
            scores[name], table[name] = scored.log_odds, Answerer(engine).grade(scored).flagged
        for name, score in scores.items():
            alerts = {"alert": score > np.quantile(score, 1 - ALERT_SHARE), "scheme": f"{seed}" + table.scheme}
            tables.setdefault(name, []).append(table.assign(**alerts))
    tables = {name: pd.concat(parts, ignore_index=True) for name, parts in tables.items()}
    figures = {f"{name}_{key}": value for name, table in tables.items() for key, value in recalls(table).items()}
    return figures | {f"{name}_as_served": recalls(tables[name].assign(alert=tables[name][name])) for name in models}


def main() -> None:
    runs = {run.__name__: run for run in (cards, keystrokes, mouse, staff)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--runs", default=",".join(runs))
    parser.add_argument("--tuning", action="store_true")
    options, figures = parser.parse_args(), {}
    for name in options.runs.split(","):
        figures |= (found := runs[name](options.data, options.tuning))
        say(f"{name}: {found}")
    report(figures)


if __name__ == "__main__":
    main()
