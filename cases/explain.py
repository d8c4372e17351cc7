"""The full explanation of a past decision, recomputed from what was known then."""

from typing import Any

from ray.exceptions import RayError

from ..core.decision import Change, Counterfactual, Decision, Explanation, Inspection, Reason
from ..core.errors import Unavailable
from ..core.home import Home
from ..core.priority import ATTENDED, BEHIND
from ..engine.answers import DECISION_WITH_EVIDENCE
from ..engine.cluster import start_actor
from ..engine.host import EngineHost, Recomputed
from ..engine.journal import Epoch
from ..engine.journal_editor import edit_since
from ..engine.model import load_model
from ..engine.policies import parsed, policy_at
from ..engine.sequencer import Sequencer
from ..engine.subgraph import build_subgraph
from ..engine.turn import ask_about, complete, name_indicator
from ..fusion.lists import Lists
from ..fusion.referee import BLOCK_LIST, Prospect, Referee, rule_reason
from .analysis import Analyst


class Explainer:
    def __init__(self, home: Home, sequencer: Sequencer) -> None:
        self._home, self._sequencer = home, sequencer
        self._past_engine: tuple[tuple[Epoch, int], Any] | None = None
        self._analyst: Any = None

    async def explain(self, source: str, id: str, subject: str = "", *, plots: bool = False) -> Explanation:
        journal = self._sequencer.journal
        event, own, carrier, decision = journal.decided(source, id, subject)
        epoch, (since, policy) = journal.epoch(carrier.seq), policy_at(journal, carrier.seq)
        referee = Referee(parsed(policy.text), Lists())
        asked = ask_about([(own.seq, event)], DECISION_WITH_EVIDENCE, since, [prospect := referee.prospect(event)])
        if epoch == journal.epoch():
            again: Recomputed = await self._sequencer.ask_engine("explain", asked, carrier.seq)
        else:
            again = await self._ask_past_engine(epoch, asked, carrier.seq)
        evidence = again.answer.evidence or []
        name_indicator(again.contributions, again.answer, cited := journal.at(edge[0] for edge in evidence))
        decision.subgraph = decision.subgraph or build_subgraph(event, own.seq, evidence, cited)
        lime, change, surrogate = await self._ask_analyst(
            "analyse", epoch.model_version, policy.text, asked, again.signals
        )
        ruling = referee.rule(event, prospect, again.answer.decision.action, again.answer.matched)
        flagged = decision.called_for != "allow" or (decision.degraded and ruling.called_for != "allow")
        explanation = Explanation(
            decision=decision,
            contributions=again.contributions,
            replayed_score=again.answer.decision.score,
            score_without_edges=again.score_without_edges,
            lime=lime,
            counterfactual=_with_obstacles(change, decision, referee, prospect) if flagged else None,
            surrogate=surrogate,
        )
        if (edit := edit_since(journal, carrier.seq)) and not decision.degraded:
            words = f"{edit} has changed earlier events since, so what is recomputed may differ from this decision"
            decision.reasons = [*decision.reasons, Reason("history_edited", words, 0.0)]
        if plots:
            explanation.plots = await self._ask_analyst("plot", again.answer.decision.bias, again.contributions)
        return explanation

    async def inspect(self, source: str, id: str, subject: str = "") -> Inspection:
        """By the live engine alone, so it never waits for history to load."""
        journal = self._sequencer.journal
        event, own, carrier = journal.stored(source, id, subject)
        since, policy = policy_at(journal)
        referee = Referee(parsed(policy.text), Lists(), policy.version)
        asked = ask_about([(own.seq, event)], DECISION_WITH_EVIDENCE, since, [prospect := referee.prospect(event)])
        answer, baseline = await self._sequencer.ask_engine("inspect", asked, journal.head())
        if carrier and carrier.decision and not carrier.decision.degraded:
            return Inspection(carrier.decision, baseline)
        answer.decision.rescored, cited = True, journal.at(edge[0] for edge in answer.evidence)
        return Inspection(complete(answer, event, own.seq, referee, prospect, cited, count=False), baseline)

    async def _ask_analyst(self, method: str, *arguments: Any) -> Any:
        self._analyst = self._analyst or start_actor(Analyst, self._home, rank=ATTENDED)
        try:
            return await getattr(self._analyst, method).remote(*arguments)
        except RayError as error:
            self._analyst = None
            raise Unavailable(f"The explanation failed: {error}") from None

    async def _ask_past_engine(self, epoch: Epoch, *arguments: Any) -> Any:
        """The latest one is kept: an investigator's next question is often about the same days."""
        state = epoch, self._sequencer.journal.epoch().rebuilt_through  # old events may have been changed since
        if self._past_engine is None or self._past_engine[0] != state:
            load_model(self._home, epoch.model_version)  # here, a missing model gives a clear error
            self._past_engine = state, start_actor(EngineHost, self._home, epoch, rank=BEHIND)
        actor = self._past_engine[1]
        try:
            return await actor.explain.remote(*arguments)
        except RayError as error:
            self._past_engine = None
            raise Unavailable(f"The engine for that decision failed: {error}") from None


def _with_obstacles(
    change: Counterfactual | None, decision: Decision, referee: Referee, prospect: Prospect
) -> Counterfactual | None:
    """Lists, and rules on fields alone, stand in the way whatever the signals."""
    reasons = [reason for reason in decision.reasons if reason.code == BLOCK_LIST]
    for test, fits in zip(referee.policy.tests, prospect.fits, strict=True):
        if fits and not test.of_signals and test.rule.action != "allow":
            reasons.append(rule_reason(test.rule))
    obstacles = [Change(reason.code, reason.text, "this does not apply") for reason in reasons]
    return change and Counterfactual([*obstacles, *change.changes], change.score)
