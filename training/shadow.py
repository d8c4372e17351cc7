"""A challenger scores live payments, each as of its own arrival, and is compared with the answers that were given."""

import math

import numpy as np
from scipy.special import expit

from ..core.clock import DAY
from ..core.fields import parse_time
from ..core.home import Home
from ..core.tables import Array
from ..engine.host import EngineHost
from ..engine.journal import Epoch
from ..engine.labelling import matured_before, truth_so_far
from ..engine.model import load_model
from ..engine.monitor import event_clock, lots
from ..engine.policies import policy_at
from .quality import compare_paired
from .succession import Standing, Trial

MOST_SAMPLED, MOST_FRAUDS = 50_000, 10_000
_SCORED_AT_ONCE, _FOLLOWED_AT_ONCE = 2_000, 100_000
_UNANSWERED = (math.nan,) * 4


def _share(count: int, most: int) -> float:
    """A power of two, so that the sample stays the same from one turn to the next."""
    return 0.5 ** math.ceil(math.log2(max(count / most, 1)))


class Shadow:
    """It stores nothing: the sample goes by seq, so after a restart the same payments are scored again."""

    def __init__(self, home: Home, epoch: Epoch, trial: Trial) -> None:
        self.epoch, self.trial = epoch, trial
        self._host = EngineHost(home, epoch._replace(model_version=trial.challenger))
        cards = self._host.engine.model.card, load_model(home, trial.against).card
        ends = [parse_time("card", card["last_payment"]) for card in cards if "last_payment" in card]
        self._trained_until = min(max(ends, default=0), trial.began_at)
        self._scored: dict[int, tuple[float, ...]] = {}  # by seq: the live score and alert, then the challenger's
        self._compared = -1

    def work(self) -> Standing | None:
        """A bounded piece. There is a standing once every sampled payment is scored, and if there is news."""
        host, head = self._host, self._host.journal.head()
        if head == self._compared:
            return None
        host.catch_up(min(head, host.position + _FOLLOWED_AT_ONCE) if host.position else head)
        payments = (index := host.engine.index).payments
        numbers = np.flatnonzero((payments["seq"] > self.trial.after_seq) & (payments["time"] > self._trained_until))
        seqs, truth = payments["seq"][numbers], truth_so_far(index, numbers)
        # Frauds are rare, so far more of them are taken.
        chances = np.where(truth == 1, _share((truth == 1).sum(), MOST_FRAUDS), _share(len(seqs), MOST_SAMPLED))
        drawn = lots(seqs) < chances
        numbers, seqs, truth, weights = numbers[drawn], seqs[drawn].tolist(), truth[drawn], 1 / chances[drawn]
        self._scored = {seq: self._scored[seq] for seq in seqs if seq in self._scored}
        waiting = numbers[np.array([seq not in self._scored for seq in seqs], bool)]
        self._score(waiting[:_SCORED_AT_ONCE].astype(np.int32))
        if len(waiting) > _SCORED_AT_ONCE:
            return None
        self._compared, pairs = host.position, np.array([self._scored[seq] for seq in seqs]).reshape(-1, 4)
        if np.isnan(pairs[:, 0]).all():
            return None
        own, times = ~np.isnan(pairs[:, 0]), payments["time"][numbers]
        matured = matured_before(index, host.engine.model, event_clock(payments["time"]))
        return _standing(pairs[own], truth[own], weights[own], times[own], matured)

    def _score(self, numbers: Array) -> None:
        if not len(numbers):
            return
        host, scores = self._host, self._host.engine.payments.score(numbers)
        flagged = host.answerer(policy_at(host.journal)[0]).grade(scores).flagged.tolist()
        entries = host.journal.at(seqs := host.engine.index.payments["seq"][numbers].tolist())
        for seq, score, alert in zip(seqs, expit(scores.log_odds).tolist(), flagged, strict=True):
            live, self._scored[seq] = entries[seq].decision if seq in entries else None, _UNANSWERED
            if live and not live.degraded and live.model_version == self.trial.against:
                given = live.score / 100 if live.probability is None else live.probability
                self._scored[seq] = given, live.called_for != "allow", score, alert


def _standing(pairs: Array, truth: Array, weights: Array, times: Array, matured: int) -> Standing:
    """Early labels are nearly all of frauds that were flagged, so a payment counts only once all have had time."""
    rates = np.average(pairs[:, [1, 3]], axis=0, weights=weights).tolist()
    standing = Standing(payments=round(weights.sum()), live_alert_rate=rates[0], challenger_alert_rate=rates[1])
    known = np.flatnonzero((times < matured) & ~np.isnan(truth))
    known = known[np.argsort(times[known], kind="stable")]
    if len(known):
        fraud = truth[known] == 1
        standing.matured_days = (matured - int(times[known[0]])) / DAY
        standing.matured_frauds = round(weights[known][fraud].sum())
        if found := compare_paired(pairs[known, 0], pairs[known, 2], fraud, weights[known]):
            standing.live_average_precision, standing.challenger_average_precision, standing.least_gain = found
    return standing
