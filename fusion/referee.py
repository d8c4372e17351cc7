"""The last word on an action: lists, rules, the breaker, the channel and shadow mode. It needs no engine."""

from collections import deque
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ..core.decision import ACTIONS, TOP_REASONS, Decision, Reason
from ..core.events import Scored
from .lists import Lists
from .policy import DEFAULT_VERSION, Policy
from .rules import Rule

BLOCK_LIST, BREAKER = "block_list", "breaker"


class Prospect(NamedTuple):
    """What is known of an event before it is scored."""

    listed: tuple[str, str] | None
    fits: bytes  # for each rule, whether the event's fields fit it


class Ruling(NamedTuple):
    action: str
    called_for: str
    reasons: list[Reason]  # where something other than the score decided


def rule_reason(rule: Rule) -> Reason:
    return Reason(f"rule:{rule.name}", rule.reason or f"the rule {rule.name} applies", 0.0)


def _list_reason(listed: tuple[str, str]) -> Reason:
    return Reason(f"{listed[0]}_list", f"the {listed[1]} is on the {listed[0]} list", 0.0)


def counts_for_breaker(action: str, reasons: Sequence[Reason], degraded: bool) -> bool:
    codes = [reason.code for reason in reasons[:3]]
    return BREAKER in codes or (action == "block" and not degraded and BLOCK_LIST not in codes)


class Referee:
    def __init__(
        self, policy: Policy, lists: Lists, version: str = DEFAULT_VERSION, answers: Iterable[Decision] = ()
    ) -> None:
        """`answers` are the latest ones under this policy, oldest first."""
        self.policy, self.lists, self.version = policy, lists, version
        self._blocks, self._answers, self._most_blocks = deque[int](), 0, policy.breaker.most_blocks
        for answer in answers:
            self._count(counts_for_breaker(answer.live_action, answer.reasons, answer.degraded))

    @property
    def breaker_open(self) -> bool:
        return len(self._blocks) >= self._most_blocks

    def prospect(self, event: Scored) -> Prospect:
        return Prospect(self.lists.match(event), bytes([test.fits(event) for test in self.policy.tests]))

    def rule(
        self, event: Scored, prospect: Prospect, by_model: str | None, matched: Sequence[int], *, count: bool = True
    ) -> Ruling:
        """`by_model` is None if no engine answered. `matched` has the places of the rules that it found to hold."""
        tests, channel = self.policy.tests, self.policy.for_channel(getattr(event, "channel", None))
        if by_model is None:
            matched = [at for at, fits in enumerate(prospect.fits) if fits and not tests[at].of_signals]
        rules = [tests[at].rule for at in matched]
        called_for = by_model or "allow"
        reasons, listed = list[Reason](), prospect.listed
        if rules or listed:
            called_for, reasons = _by_lists_and_rules(listed, rules, called_for)
        action = getattr(channel, called_for, called_for)
        firm = any(rule.despite_breaker and rule.action == "block" for rule in rules) or (listed or "-")[0] == "block"
        if action == "block" and self.breaker_open and not firm:
            action = "review" if channel.review == "block" else channel.review
            reasons.append(Reason(BREAKER, "too much was blocked lately, so the breaker is holding blocks back", 0.0))
        if (
            by_model is None
            and channel.fail == "closed"
            and action != "block"
            and (called_for != "allow" or not reasons)
        ):
            action = "block"
            reasons.insert(0, Reason("fail_closed", "this channel blocks what could not be scored in time", 0.0))
        if count:
            self._count(counts_for_breaker(action, reasons, by_model is None))
        return Ruling(action, called_for, reasons)

    def decide(
        self, decision: Decision, event: Scored, prospect: Prospect, matched: Sequence[int], *, count: bool = True
    ) -> None:
        """Turns the engine's decision into the answer."""
        ruling = self.rule(event, prospect, None if decision.degraded else decision.action, matched, count=count)
        decision.action, decision.called_for, decision.policy_version = ruling.action, ruling.called_for, self.version
        if ruling.reasons:
            decision.reasons = [*ruling.reasons, *decision.reasons][:TOP_REASONS]
        if self.policy.shadow:
            decision.action, decision.shadow_action = "allow", ruling.action

    def _count(self, blocked: bool) -> None:
        self._answers += 1
        if blocked:
            self._blocks.append(self._answers)
        if self._blocks and self._blocks[0] <= self._answers - self.policy.breaker.window:
            self._blocks.popleft()


def _by_lists_and_rules(listed: tuple[str, str] | None, rules: list[Rule], by_model: str) -> tuple[str, list[Reason]]:
    """A block beats an allowance, which beats all else. Of the rest, the strictest stands."""
    for action in ("block", "allow", "review", "step_up"):
        if listed and listed[0] == action:
            return action, [_list_reason(listed)]
        rule = next((rule for rule in rules if rule.action == action), None)
        if rule and (action == "allow" or ACTIONS.index(action) >= ACTIONS.index(by_model)):
            return action, [rule_reason(rule)]
    return by_model, []
