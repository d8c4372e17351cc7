"""How good a ranking is, with intervals from resampling whole days: frauds come in bunches."""

from typing import NamedTuple

import numpy as np

from ..core.tables import Array

BUDGETS = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05)
_RESAMPLES = 200
_CURVE_POINTS = 150
_PROBABILITY_BANDS = (0, 0.001, 0.01, 0.05, 0.2, 0.5, 0.8, 1.001)


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


class AtBudget(NamedTuple):
    budget: float
    alerts: int
    precision: float
    recall: Estimate
    money_share: Estimate
    money: float


class Quality(NamedTuple):
    average_precision: Estimate
    curve: list[tuple[float, float]]  # recall, precision
    budgets: list[AtBudget]


def average_precision(scores: Array, fraud: Array, weights: Array) -> float:
    from sklearn.metrics import average_precision_score

    return float(average_precision_score(fraud, scores, sample_weight=weights))


def measure_quality(scores: Array, fraud: Array, amounts: Array, groups: Array) -> Quality:
    order = np.argsort(-scores, kind="stable")
    scores, fraud, lost, groups = (
        scores[order],
        fraud[order],
        (amounts * fraud)[order],
        np.unique(groups, return_inverse=True)[1][order],
    )
    ends = np.flatnonzero(np.append(scores[1:] != scores[:-1], True))  # equal scores stand or fall together

    def totals(weights: Array) -> list[Array]:
        return [np.append(0, np.cumsum(weights * values)[ends]) for values in (1, fraud, lost)]

    def measures(weights: Array) -> Array:
        alerts, caught, money = totals(weights)
        precision = (np.diff(caught) * caught[1:] / np.maximum(alerts[1:], 1)).sum() / caught[-1]
        shares = (np.interp(np.array(BUDGETS) * alerts[-1], alerts, total) / total[-1] for total in (caught, money))
        return np.concatenate([[precision], *shares])

    random, count = np.random.default_rng(0), groups.max() + 1
    with np.errstate(invalid="ignore", divide="ignore"):
        draws = [measures(random.multinomial(count, np.full(count, 1 / count))[groups]) for _ in range(_RESAMPLES)]
        values = np.nan_to_num(measures(np.ones(len(scores))))
    bounds = np.quantile(np.where(np.isnan(draws), values, draws), [0.025, 0.975], axis=0)
    precision, *shares = (Estimate(*row) for row in np.vstack([values, bounds]).T.tolist())
    alerts, caught, money = totals(np.ones(len(scores)))
    points = np.unique(np.searchsorted(caught, np.linspace(1, caught[-1], _CURVE_POINTS)))
    return Quality(
        precision,
        list(zip((caught[points] / caught[-1]).tolist(), (caught[points] / alerts[points]).tolist(), strict=True)),
        [
            AtBudget(
                budget,
                round(budget * len(scores)),
                recall.value * caught[-1] / (budget * len(scores)),
                recall,
                share,
                share.value * money[-1],
            )
            for budget, recall, share in zip(BUDGETS, shares[: len(BUDGETS)], shares[len(BUDGETS) :], strict=True)
        ],
    )


def calibration(probabilities: Array, fraud: Array) -> list[tuple[int, float, Estimate]]:
    """For each band of probability: how many payments, the mean probability, and the share that was fraud."""
    from scipy.stats import beta

    bands, rows = np.digitize(probabilities, _PROBABILITY_BANDS), []
    for band in np.unique(bands):
        count, frauds = int((bands == band).sum()), int(fraud[bands == band].sum())
        low, high = beta.ppf([0.025, 0.975], frauds + 0.5, count - frauds + 0.5).tolist()  # Jeffreys
        rows.append((count, float(probabilities[bands == band].mean()), Estimate(frauds / count, low, high)))
    return rows
