"""Scores become decisions: reasons in words, and the edges behind them."""

import heapq
import math
from collections import defaultdict

import msgspec
import numpy as np
from scipy.special import expit

from ..core.decision import ACTIONS, Components, Decision, Reason
from ..core.tables import Array
from ..fusion.reasons import strengths, top_reasons
from ..graph.evidence import PAYMENT_EDGE, FeatureEvidence
from .engine import Engine, Scores

MOST_EDGES = 25
# What is wanted for an event.
NO_ANSWER, DECISION, DECISION_WITH_EVIDENCE = range(3)


class Answer(msgspec.Struct, array_like=True):
    """The engine knows no ids, so the decision lacks its own, and its edges are (seq, kind of credential, weight)."""

    decision: Decision
    evidence: list[tuple[int, int, float]] | None = None


encode_answers = msgspec.msgpack.Encoder().encode
decode_answers = msgspec.msgpack.Decoder(list[Answer]).decode


def _known(value: float) -> float | None:
    return None if math.isnan(value) else value


class Answerer:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._features = FeatureEvidence(engine.index, engine.signals)
        self._gnn = [engine.columns[signal.code] for signal in engine.gnn.signals] if engine.gnn else []

    def answers(self, scores: Scores, with_evidence: Array) -> list[Answer]:
        """Flagged payments get their evidence whether or not it was asked for."""
        model, bias = self._engine.model, self._engine.fuser.bias
        flagged = scores.actions > 0
        strength = strengths(scores.contributions, flagged)
        reasons = top_reasons(self._engine.signals, scores.signals, scores.contributions, strength)
        answers = [
            Answer(
                Decision(
                    id="",
                    score=score,
                    probability=score / 100 if model.gives_probability else None,
                    action=ACTIONS[action],
                    components=Components(*map(_known, components)),
                    bias=bias,
                    reasons=top,
                    behavior_risk=behavior_risk,
                    payer_risk=payer_risk,
                    payee_risk=payee_risk,
                    model_version=model.version,
                )
            )
            for (score, behavior_risk, payer_risk, payee_risk), action, components, top in zip(
                self.risks(scores).tolist(), scores.actions.tolist(), scores.components.tolist(), reasons, strict=True
            )
        ]
        for row in np.flatnonzero(flagged | with_evidence):
            answers[row].evidence = self.evidence(int(scores.payments[row]), np.maximum(strength[row], 0))
        return answers

    def risks(self, scores: Scores) -> Array:
        """From 0 to 100, for each payment: its own, its payer's behaviour, its payer's relations, its payee's."""
        behavior, graph = self._engine.fuser.bias + scores.components[:, :2].T
        parties = scores.signals[:, self._gnn[1:]].T if self._gnn else (graph, graph)
        return 100 * expit(np.array([scores.log_odds, behavior, *parties]).T)

    def contributions(self, scores: Scores) -> list[Reason]:
        """Of the first payment, largest first."""
        signals, contributions = self._engine.signals, scores.contributions
        return top_reasons(signals, scores.signals, contributions, np.abs(contributions), len(signals))[0]

    def evidence(self, payment: int, strength: Array) -> list[tuple[int, int, float]]:
        weights: dict[tuple[int, int], float] = defaultdict(float)
        for seq, kind, weight in self._features.edges(payment, strength):
            weights[seq, kind] += weight
        if self._engine.gnn and (of_network := strength[self._gnn].sum()) > 0:
            drops = {number: drop for number, drop in self._engine.gnn.attribute(payment).items() if drop > 0}
            seqs, total = self._engine.index.graph.payments["seq"], sum(drops.values())
            for number, drop in drops.items():
                weights[int(seqs[number]), PAYMENT_EDGE] += float(of_network * drop / total)
        return [(*edge, weights[edge]) for edge in heapq.nlargest(MOST_EDGES, weights, key=weights.__getitem__)]
