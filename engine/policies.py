"""A home's policies: each version is a journaled event."""

import itertools
from difflib import get_close_matches
from functools import cache, lru_cache
from pathlib import Path

from ..core import clock
from ..core.cards import CardHasher
from ..core.errors import InvalidInput
from ..core.events import ListEdit, PolicyChange
from ..core.scorer import Signal
from ..fusion.lists import Lists
from ..fusion.policy import DEFAULT_VERSION, LARGEST_BYTES, Policy, parse_policy, starter_text
from ..fusion.referee import Referee
from .journal import Journal

parsed = lru_cache(maxsize=8)(parse_policy)


def policy_at(journal: Journal, seq: int | None = None) -> tuple[int, PolicyChange]:
    """The one in force at `seq`, or now, after its own seq. That of the default policy is zero."""
    changes = journal.all_of(PolicyChange, journal.head() if seq is None else seq)
    return max(changes.items(), default=(0, default_policy()))


def default_policy() -> PolicyChange:
    return PolicyChange(time=0, version=DEFAULT_VERSION, text=starter_text(), author="")


def referee_at(journal: Journal, seq: int) -> tuple[int, Referee]:
    """As it stood just before the event at `seq`, after its policy's seq."""
    since, change = policy_at(journal, seq - 1)
    policy, lists = parsed(change.text), Lists(journal.all_of(ListEdit, seq - 1).values())
    latest = list(itertools.islice(journal.answers(since, seq), policy.breaker.window))
    return since, Referee(policy, lists, change.version, (entry.decision for entry in latest[::-1] if entry.decision))


def read_policy(path: Path) -> str:
    if path.stat().st_size > LARGEST_BYTES:
        raise InvalidInput("policy", "is larger than 1 MB. Keep long lists with: ringfence list")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InvalidInput("policy", "must be saved as UTF-8") from None


@cache
def known_signals() -> dict[str, dict[str, Signal]]:
    """By subject, the signals that a rule may name."""
    from ..behavior.sequence import SequenceScorer
    from ..core.rows import SUBJECT_OF_KIND
    from ..gnn.scorer import GnnScorer
    from .engine import Engine
    from .model import Model

    signals = {SUBJECT_OF_KIND[kind]: list(panel.signals) for kind, panel in Engine(Model()).panels.items()}
    signals["transaction"] += [*GnnScorer.signals, *SequenceScorer.signals]
    results = (
        Signal("score", "the score is {} of 100", "number"),
        Signal("probability", "it is {} likely fraud", "share"),
    )
    return {subject: {signal.code: signal for signal in (*results, *own)} for subject, own in signals.items()}


def checked_policy(text: str) -> Policy:
    if CardHasher(b"").scrub(text) != text:
        raise InvalidInput("policy", "has a card number, which is never stored. Use: ringfence list block card")
    policy = parse_policy(text)
    for test in policy.tests[: len(policy.rule)]:
        for name in test.of_signals:
            signals, where = known_signals()[test.rule.on], f"rule {test.rule.name}: {name}"
            if name not in signals:
                guesses = get_close_matches(name, [*signals, *test.kind.__struct_fields__], 1)
                hint = f"Did you mean {guesses[0]}?" if guesses else "See: ringfence policy signals"
                raise InvalidInput("policy", f"{where} is no field or signal. {hint}")
            given = test.rule.when[name]
            for limit in given.values() if isinstance(given, dict) else [given]:
                if isinstance(limit, str) != (signals[name].unit == "duration"):
                    wanted = "a number" if isinstance(limit, str) else 'a duration such as "7d"'
                    raise InvalidInput("policy", f"{where} takes {wanted}")
                if signals[name].unit == "share" and not name.endswith("flow_match") and not 0 <= limit <= 1:
                    raise InvalidInput("policy", f"{where} runs from 0 to 1")
    return policy


def next_policy(journal: Journal, text: str, author: str, note: str | None) -> PolicyChange | None:
    """None if this text is in force already."""
    if text == policy_at(journal)[1].text:
        return None
    version = f"p{len(journal.all_of(PolicyChange)) + 1}"
    return PolicyChange(time=clock.now(), stamped=True, version=version, text=text, author=author, note=note)
