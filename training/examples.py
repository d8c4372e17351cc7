"""Which payments a model learns from, and what was known of them."""

import math
from dataclasses import dataclass

import numpy as np

from ..core import rows as events
from ..core.clock import DAY
from ..core.tables import NEVER, NONE, Array
from ..graph.index import LiveIndex
from ..graph.layout import UNKNOWN_TIME

FOLDS = 3
MOST_GENUINE = 150_000
_BLOCKS_PER_FOLD = 4
OUTAGE_SHARE = 0.5
_LOG_OUTAGE_DAYS = math.log(10), math.log(1000)


@dataclass(frozen=True)
class Examples:
    payments: Array
    targets: Array  # [n, 3]: the payment is fraud; its payer is to blame; its payee is
    represents: Array  # how many payments each stands for, as genuine ones are sampled
    emphasis: Array  # a labelled account counts about once, however often it paid
    folds: Array
    cases: Array  # when a fraud was reported, which frauds that were confirmed together share; else zero

    @property
    def fraud(self) -> Array:
        return self.targets[:, 0]


def latest_labels(rows: Array, kind: int, key: str) -> Array:
    labels = rows[rows["kind"] == kind][::-1]
    return labels[np.unique(labels[key], return_index=True)[1]]


def time_folds(fraud: Array) -> Array:
    """Interleaved stretches of time with equal numbers of frauds, so that few rings straddle two folds."""
    blocks = FOLDS * _BLOCKS_PER_FOLD
    return np.minimum((np.cumsum(fraud) - fraud) * blocks // max(fraud.sum(), 1), blocks - 1) % FOLDS


def choose_examples(
    index: LiveIndex, rows: Array, matured_before: int, random: np.random.Generator, most_genuine: int = MOST_GENUINE
) -> Examples:
    """The index holds `rows`. A payment with no label counts as genuine only if it has had time to get one."""
    payments, payers = index.payments, index.parties[:, 0]
    flags = np.full(len(payments), NONE)
    labels = latest_labels(rows, events.PAYMENT_LABEL, "key")
    numbers = index.payment_numbers(labels["key"])
    flags[numbers[numbers != NONE]] = labels["flag"][numbers != NONE]
    cases = np.zeros(len(payments), np.int64)
    cases[numbers[numbers != NONE]] = labels["time"][numbers != NONE]

    accounts = latest_labels(rows, events.ACCOUNT_LABEL, "payer")
    accounts = accounts[accounts["flag"] == events.FRAUD]
    reported = np.full(len(index.graph.nodes), UNKNOWN_TIME)
    reported[index.node_numbers(accounts["payer"])] = accounts["time"]
    by_fraudster = (flags == NONE) & (reported[payers] != UNKNOWN_TIME)
    # What a fraudster does once known would teach the model only that it is known.
    unnoticed = by_fraudster & (payments["time"] < reported[payers])
    flags[unnoticed], cases[unnoticed] = events.FRAUD, reported[payers[unnoticed]]

    fraud = flags > events.GENUINE
    unlabelled = (flags == NONE) & ~by_fraudster & (payments["time"] < matured_before) & (payments["void_at"] == NEVER)
    share = min(most_genuine / max(unlabelled.sum(), 1), 1.0)
    chosen = np.flatnonzero((flags != NONE) | (unlabelled & (random.random(len(payments)) < share))).astype(np.int32)

    folds = time_folds(fraud[chosen])
    emphasis = np.ones(len(chosen))
    if (of_account := unnoticed[chosen]).any():
        _, first, account, counts = np.unique(
            payers[chosen][of_account], return_index=True, return_inverse=True, return_counts=True
        )
        folds[of_account] = np.argsort(np.argsort(first))[account] % FOLDS
        emphasis[of_account] = 1 / counts[account]
        emphasis[of_account] /= emphasis[of_account].mean()
    targets = np.column_stack([fraud, flags == events.FRAUD, fraud & ~unnoticed])[chosen]
    return Examples(
        chosen, targets, np.where(unlabelled[chosen], 1 / share, 1.0), emphasis, folds, (cases * fraud)[chosen]
    )


def planted_examples(index: LiveIndex, random: np.random.Generator) -> Examples:
    """Planted payments are the frauds, and all real ones count as genuine."""
    seqs = index.payments["seq"]
    share = min(MOST_GENUINE / (seqs >= 0).sum(), 1.0)
    chosen = np.flatnonzero((seqs < 0) | (random.random(len(seqs)) < share)).astype(np.int32)
    planted, ones = seqs[chosen] < 0, np.ones(len(chosen))
    targets, represents = np.tile(planted[:, None], 3), np.where(planted, 1.0, 1 / share)
    return Examples(chosen, targets, represents, ones, time_folds(planted), np.maximum(-seqs[chosen], 0))


def simulate_label_outages(index: LiveIndex, payments: Array, random: np.random.Generator) -> Array:
    """Makes some payments see only the labels of long before, for good: use it on a training index only. Returns which.

    Label feeds stall. A model that has never seen that takes their silence for innocence.
    """
    table = index.payments
    hit = payments[blind := random.random(len(payments)) < OUTAGE_SHARE]
    since = table["time"][hit] - np.exp(random.uniform(*_LOG_OUTAGE_DAYS, len(hit))) * DAY
    earlier = np.minimum(np.searchsorted(np.maximum.accumulate(table["time"]), since), hit)
    for field in ("verdicts_before", "standings_before", "last_label"):
        table[field][hit] = table[field][earlier]
    return blind
