"""A case in words, from a template."""

from collections import Counter

import msgspec

from ..core.words import counted
from .case_file import CaseFile, money_text

SHAPES = {
    "fan_in": "many accounts pay one collector",
    "fan_out": "one account pays many",
    "gather_scatter": "money is gathered in one account and spread again",
    "scatter_gather": "money is split among accounts and brought together again",
    "cycle": "money goes round and returns to its source",
    "chain": "money passes along a chain of accounts",
    "mesh": "money moves among the accounts with no simple pattern",
}
_NOUNS = {"transaction": "payment", "session": "log-in", "staff_session": "staff session"}
_ABOUT = {
    "account": "Account {} raised alerts",
    "staff": "Employee {} raised alerts",
    "threat": "Threat intelligence lists {}, which was seen at the bank",
    "brand": "A document names the bank or a look-alike of its domain: {}",
    "victim_report": "A customer reported fraud",
}
_ACTIONS = {
    "account": ["Ask the account's holder, by a channel that is on file, whether they know of this activity."],
    "staff": ["Check the sessions against the employee's duties, without alerting them.", "Preserve the access logs."],
    "threat": ["End the sessions that match, and have their customers reset their credentials."],
    "brand": ["Export the look-alike hosts (ringfence intel blocklist), and ask for their takedown."],
    "victim_report": [
        "Send the recall requests to the receiving banks.",
        "Warn the others who paid the same accounts.",
    ],
}
_MOST_NAMED, _MOST_REASONS = 8, 6


class Prose(msgspec.Struct, forbid_unknown_fields=True):
    summary: str
    suspicious_behaviour: list[str]
    risk_assessment: str


def _named(names: list[str]) -> str:
    return ", ".join(names[:_MOST_NAMED]) + f" and {len(names) - _MOST_NAMED} more" * (len(names) > _MOST_NAMED)


def commonest_reasons(case: CaseFile) -> list[tuple[str, str, list[str]]]:
    """Each code, its text at the riskiest event that has it, and the ids of the events that have it, that one first."""
    found: dict[str, tuple[str, str, list[str]]] = {}
    for event in sorted(case.events, key=lambda event: -(event.score or 0)):
        for code, text in zip(event.reason_codes or [], event.reasons or [], strict=False):
            found.setdefault(code, (code, text, []))[2].append(event.id)
    return sorted(found.values(), key=lambda reason: -len(reason[2]))[:_MOST_REASONS]


def from_template(case: CaseFile) -> Prose:
    return Prose(_summary(case), _behaviour(case), _risk(case))


def _summary(case: CaseFile) -> str:
    if case.ring:
        opening = (
            f"Ring {case.ring.id} has {counted(len(case.members), 'account')}, in which {SHAPES[case.ring.shape]}."
        )
    else:
        opening = _ABOUT.get(case.kind, "This case is about {}").format(_named(case.subjects)) + "."
    if not case.events:
        return opening
    kinds = Counter(_NOUNS[event.subject] for event in case.events)
    events = " and ".join(counted(count, noun) for noun, count in kinds.items())
    events += f", the latest of {case.event_count:,}," * (case.event_count > len(case.events))
    first, last = case.events[0].when, case.events[-1].when
    return f"{opening} It covers {events} {f'at {first}' if first == last else f'from {first} to {last}'} UTC."


def _behaviour(case: CaseFile) -> list[str]:
    lines, roles = (
        [],
        {
            "victim": "Paid in, and likely victims",
            "collector": "Collected from three or more members",
            "mule": "Moved the money",
            "cash_out": "Passed money out of the ring",
        },
    )
    for role, words in roles.items():
        if accounts := [member.account for member in case.members if member.role == role]:
            lines.append(f"{words}: {_named(accounts)}.")
    for _, text, (first, *others) in commonest_reasons(case):
        lines.append(f"In {first}, {text}." + f" The same signal counted in {len(others)} more." * bool(others))
    return lines or ["No decision in this case has reasons on record."]


def _risk(case: CaseFile) -> str:
    parts = [] if case.risk is None else [f"The risk score is {case.risk:.0f} of 100."]
    if case.ring:
        entered, left, inside = (
            money_text(amount or 0, case.currency)
            for amount in (case.ring.money_in, case.ring.money_out, case.money_at_risk)
        )
        parts.append(
            f"The ring took in {entered}, and {left} left it. As far as this bank can see, {inside} is inside."
        )
    elif case.money_at_risk:
        parts.append(f"{money_text(case.money_at_risk, case.currency)} is at risk.")
    among = f"Among the latest {len(case.events)}, " if case.event_count > len(case.events) else "So far, "
    if decided := [event for event in case.events if event.action]:
        stopped = sum(event.action != "allow" for event in decided)
        parts.append(f"{among}{stopped} of {len(decided)} live decisions were a step-up, a review or a block.")
    if confirmed := sum(bool(event.fraud) for event in case.events):
        parts.append(f"{among}{confirmed} {'is' if confirmed == 1 else 'are'} confirmed as fraud.")
    return " ".join(parts) or "Nothing at the bank has been scored for this case."


def recommended_actions(case: CaseFile) -> list[str]:
    """Always from here: no language model has a say in them."""
    if case.status in ("dismissed", "merged", "dissolved"):
        return [f"None: the case is {case.status}" + f" into {case.merged_into}" * bool(case.merged_into) + "."]
    actions = list(_ACTIONS.get(case.kind, []))
    if holders := [member for member in case.members if member.role != "victim" and member.holding > 0]:
        amounts = [f"{member.account} ({money_text(member.holding, case.currency)})" for member in holders]
        actions.append(f"Freeze, in this order: {_named(amounts)}.")
    if victims := [member.account for member in case.members if member.role == "victim"]:
        actions.append(f"Contact the likely victims, and do not freeze them: {_named(victims)}.")
    if case.ring and case.ring.money_out:
        actions.append(f"Trace and recall the {money_text(case.ring.money_out, case.currency)} that left the ring.")
    if case.status == "open":
        return [*actions, "Confirm or dismiss the case, so that later scores take the verdict into account."]
    return [*actions, "Consider whether a suspicious activity report is due."]
