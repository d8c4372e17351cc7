"""How good a ranking is, with intervals from resampling whole days: frauds come in bunches."""

from typing import NamedTuple

import numpy as np

from ..core.tables import Array

BUDGETS = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05)
_RESAMPLES = 200
_STRETCHES, _CONFIDENCE = 10, 0.95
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


def compare_paired(old: Array, new: Array, fraud: Array, weights: Array) -> tuple[float, float, float] | None:
    """Two scores of the same payments, in time order: each one's average precision, and the least gain of the new.

    The bound is one-sided, by a jackknife that leaves out whole stretches of time. None if it cannot be told yet.
    """
    from scipy.stats import t

    stretches = np.arange(len(fraud)) * _STRETCHES // len(fraud)
    if min(len(np.unique(stretches[side])) for side in (fraud, ~fraud)) < _STRETCHES // 2:
        return None
    parts = [stretches != left_out for left_out in range(-1, _STRETCHES)]
    whole, *others = ([average_precision(s[part], fraud[part], weights[part]) for s in (old, new)] for part in parts)
    error = np.sqrt((_STRETCHES - 1) * np.diff(others).var())
    return whole[0], whole[1], float(whole[1] - whole[0] - t.ppf(_CONFIDENCE, _STRETCHES - 1) * error)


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
