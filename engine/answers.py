"""Scores become decisions: reasons in words, and the edges behind them."""

import heapq
import math
from collections import defaultdict

import msgspec
import numpy as np
from scipy.special import expit

from ..core.decision import ACTIONS, Components, Decision, Reason
from ..core.rows import PAYMENT
from ..core.scorer import PAYMENT_EDGE, Grounds
from ..core.tables import Array
from ..fusion.reasons import strengths, top_reasons
from ..graph.evidence import FeatureEvidence
from .engine import Engine
from .panel import Panel, Scores

MOST_EDGES = 25
# What is wanted for an event.
NO_ANSWER, DECISION, DECISION_WITH_EVIDENCE = range(3)


class Answer(msgspec.Struct, array_like=True):
    """The engine knows no ids, so the decision lacks its own, and its edges are (seq, kind, weight)."""

    decision: Decision
    evidence: list[tuple[int, int, float]] | None = None


encode_answers = msgspec.msgpack.Encoder().encode
decode_answers = msgspec.msgpack.Decoder(list[Answer]).decode


def _known(value: float) -> float | None:
    return None if math.isnan(value) else value


class Answerer:
    def __init__(self, engine: Engine) -> None:
        self._engine, columns = engine, engine.payments.columns
        self._features = FeatureEvidence(engine.index, engine.payments.signals)
        self._gnn = [columns[signal.code] for signal in engine.gnn.signals] if engine.gnn else []

    def answers(self, scores: Scores, with_evidence: Array) -> list[Answer]:
        """Flagged events get their evidence whether or not it was asked for."""
        panel, flagged = scores.panel, scores.actions > 0
        strength = strengths(scores.contributions, flagged)
        reasons = top_reasons(panel.signals, scores.signals, scores.contributions, strength)
        answers = [
            Answer(
                Decision(
                    id="",
                    score=score,
                    probability=score / 100 if panel.fusion.calibrated else None,
                    action=ACTIONS[action],
                    components=Components(*map(_known, components)),
                    bias=panel.fuser.bias,
                    reasons=top,
                    behavior_risk=_known(behavior_risk),
                    payer_risk=_known(payer_risk),
                    payee_risk=_known(payee_risk),
                    model_version=self._engine.model.version,
                )
            )
            for (score, behavior_risk, payer_risk, payee_risk), action, components, top in zip(
                self.risks(scores).tolist(), scores.actions.tolist(), scores.components.tolist(), reasons, strict=True
            )
        ]
        for row in np.flatnonzero(flagged | with_evidence | (scores.components[:, -1] > 0)):
            grounds = panel.grounds(number := int(scores.numbers[row]))
            _add_words(answers[row].decision.reasons, grounds)
            answers[row].evidence = self._evidence(panel, number, grounds, np.maximum(strength[row], 0))
        return answers

    def risks(self, scores: Scores) -> Array:
        """From 0 to 100, for each event: its own, its doer's behaviour, its doer's relations, its payee's."""
        behavior, graph = scores.panel.fuser.bias + scores.components[:, :2].T
        if scores.panel.kind != PAYMENT:
            parties = graph, np.full(len(graph), np.nan)
        else:
            parties = scores.signals[:, self._gnn[1:]].T if self._gnn else (graph, graph)
        return 100 * expit(np.array([scores.log_odds, behavior, *parties]).T)

    def contributions(self, scores: Scores) -> list[Reason]:
        """Of the first event, largest first."""
        signals, contributions = scores.panel.signals, scores.contributions
        reasons = top_reasons(signals, scores.signals, contributions, np.abs(contributions), len(signals))[0]
        _add_words(reasons, scores.panel.grounds(int(scores.numbers[0])))
        return reasons

    def _evidence(
        self, panel: Panel, number: int, grounds: dict[str, Grounds], strength: Array
    ) -> list[tuple[int, int, float]]:
        weights: dict[tuple[int, int], float] = defaultdict(float)
        for code, (_, edges) in grounds.items():
            for edge in edges if strength[panel.columns[code]] else ():
                weights[edge] += float(strength[panel.columns[code]]) / len(edges)
        named = set(weights)  # such as the path to a report, which must not be crowded out
        if panel.kind == PAYMENT:
            for seq, kind, weight in self._features.edges(number, strength):
                weights[seq, kind] += weight
            if self._engine.gnn and (of_network := strength[self._gnn].sum()) > 0:
                drops = {earlier: drop for earlier, drop in self._engine.gnn.attribute(number).items() if drop > 0}
                seqs, total = self._engine.index.graph.payments["seq"], sum(drops.values())
                for earlier, drop in drops.items():
                    weights[int(seqs[earlier]), PAYMENT_EDGE] += float(of_network * drop / total)
        return [
            (*edge, weights[edge])
            for edge in heapq.nlargest(MOST_EDGES, weights, key=lambda edge: (edge in named, weights[edge]))
        ]


def _add_words(reasons: list[Reason], grounds: dict[str, Grounds]) -> None:
    for reason in reasons:
        if words := grounds.get(reason.code, Grounds()).words:
            reason.text += f" ({words})"
