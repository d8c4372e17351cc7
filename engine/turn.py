"""One turn of the sequencer: the requests that go to the engine in one call, and to the journal in one commit."""

import asyncio
from collections.abc import Container, Sequence
from dataclasses import dataclass, field

from ..core.decision import Components, Decision, Reason
from ..core.errors import Conflict
from ..core.events import SUBJECT_NAMES, Event, Indicator, ListEdit, Scored
from ..core.rows import RESCORE, heads, to_rows
from ..fusion.referee import Prospect, Referee
from .admission import Admission
from .answers import DECISION, DECISION_WITH_EVIDENCE, NO_ANSWER, Answer
from .host import Asked
from .journal import Entry, Journal
from .subgraph import build_subgraph

# A decision where one was asked for, or else whether the event was new.
Result = Decision | bool | Conflict


@dataclass(eq=False)
class Request:
    events: Sequence[Event]
    want: int = NO_ANSWER
    due: float = 0.0  # on the event loop's clock: when to stop waiting for the engine
    imported: bool = False
    again: Sequence[int] = ()  # for each event, the seq of its degraded answer
    results: asyncio.Future[list[Result]] = field(default_factory=asyncio.Future)


@dataclass
class _Question:
    scored: Entry
    carrier: Entry  # where its decision is stored
    prospect: Prospect
    want: int
    waiting: list[Request]


def degraded_decision(model_version: str) -> Decision:
    reason = Reason("degraded", "no engine answered in time, so only lists and rules were checked", 0.0)
    return Decision(
        id="",
        score=0.0,
        action="allow",
        components=Components(),
        reasons=[reason],
        model_version=model_version,
        degraded=True,
    )


def ask_about(events: Sequence[tuple[int, Scored]], want: int, policy: int, prospects: Sequence[Prospect]) -> Asked:
    fits = b"".join(prospect.fits for prospect in prospects)
    return Asked(to_rows(events).tobytes(), bytes([want] * len(events)), policy, fits)


def complete(
    answer: Answer,
    event: Scored,
    seq: int | None,
    referee: Referee,
    prospect: Prospect,
    entries: dict[int, Entry],
    *,
    count: bool,
) -> Decision:
    """`count` says whether this is an answer, which the breaker counts."""
    decision = answer.decision
    decision.id, decision.subject = event.id, SUBJECT_NAMES[type(event)]
    name_indicator(decision.reasons, answer, entries)
    referee.decide(decision, event, prospect, answer.matched, count=count)
    if answer.evidence is not None or decision.is_flagged:
        decision.subgraph = build_subgraph(event, seq, answer.evidence or [], entries)
    return decision


def name_indicator(reasons: list[Reason], answer: Answer, entries: dict[int, Entry]) -> None:
    for seq, _, _ in answer.evidence or ():
        if seq in entries and isinstance(found := entries[seq].event, Indicator):
            for reason in reasons:
                if reason.code == "threat_match":
                    reason.text += (
                        f" ({found.value} is listed under {found.category.replace('_', ' ')} in {found.shown_title})"
                    )


class Turn:
    def __init__(self, journal: Journal, referee: Referee, requests: Sequence[Request], fatal: Container[int]) -> None:
        """The engine is never asked about the events at the `fatal` seqs."""
        self._journal, self._referee, self._fatal = journal, referee, fatal
        self._admission = Admission(journal, (event for request in requests for event in request.events))
        self._questions: dict[int, _Question] = {}
        self._results = {
            request: [self._admit(event, request, at) for at, event in enumerate(request.events)]
            for request in requests
        }
        self.after, self.entries = self._admission.after, self._admission.entries

    @property
    def needs_answers(self) -> bool:
        return bool(self._questions)

    def for_engine(self, policy: int) -> tuple[Asked, int, int]:
        """The arguments of `EngineHost.step`."""
        live = [entry for entry in self.entries if not entry.imported]
        asked = [self._questions.get(entry.seq) for entry in live]
        events = [
            question.scored.event if question else entry.event for entry, question in zip(live, asked, strict=True)
        ]
        rows = to_rows(zip((entry.seq for entry in live), events, strict=True))
        for at, question in enumerate(asked):
            if question and question.carrier is not question.scored:
                row = rows[heads(rows)[at]]
                row["kind"], row["flag"] = RESCORE, row["kind"]
        wants = bytes(question.want if question else NO_ANSWER for question in asked)
        fits = b"".join(question.prospect.fits for question in asked if question and question.want)
        return Asked(rows.tobytes(), wants, policy, fits), self.after, self.after + len(self.entries)

    def commit(self, answers: Sequence[Answer]) -> None:
        given = iter(answers)
        questions = sorted(self._questions.items())
        self._store({seq: next(given) if question.want else self._degraded() for seq, question in questions})

    def commit_without_engine(self, now: float) -> list[Request]:
        """Requests that are due get degraded answers. The others are returned, to be asked again."""
        questions = self._questions.items()
        due = (seq for seq, question in questions if any(request.due <= now for request in question.waiting))
        return self._store({seq: self._degraded() for seq in due})

    def _degraded(self) -> Answer:
        return Answer(degraded_decision(self._journal.epoch().model_version))

    def _admit(self, event: Event, request: Request, place: int) -> Result | _Question:
        admitted = self._admission.admit(event, imported=request.imported)
        if isinstance(admitted, Conflict):
            return admitted
        entry, new = admitted
        if new and isinstance(entry.event, ListEdit):
            self._referee.lists.apply(entry.event)
        if request.want == NO_ANSWER or not isinstance(entry.event, Scored):
            return new
        carrier = entry
        if request.again:
            carrier = self._admission.admit_rescore(entry.event, request.again[place])
        elif not (new or entry.decision or entry.seq in self._questions):
            carrier = self._admission.admit_rescore(entry.event)
        if carrier.decision:
            return carrier.decision
        question = _Question(entry, carrier, self._referee.prospect(entry.event), DECISION, [])
        question = self._questions.setdefault(carrier.seq, question)
        if request.want == DECISION_WITH_EVIDENCE or (question.prospect.listed or "-")[0] == "block":
            question.want = DECISION_WITH_EVIDENCE
        if entry.seq in self._fatal:
            question.want = NO_ANSWER
        question.waiting.append(request)
        return question

    def _store(self, answers: dict[int, Answer]) -> list[Request]:
        cited = {edge[0] for answer in answers.values() for edge in answer.evidence or ()}
        entries = {entry.seq: entry for entry in self.entries} | self._journal.at(cited) if cited else {}
        decisions: dict[int, Decision] = {}
        for seq, answer in answers.items():
            question = self._questions[seq]
            event = question.scored.event
            assert isinstance(event, Scored)
            again = answer.decision.rescored = getattr(question.carrier.event, "of", None) is not None
            decisions[seq] = complete(
                answer, event, question.scored.seq, self._referee, question.prospect, entries, count=not again
            )
        self._journal.append([entry._replace(decision=decisions.get(entry.seq)) for entry in self.entries])
        unanswered = []
        for request, results in self._results.items():
            answered = [decisions.get(r.carrier.seq) if isinstance(r, _Question) else r for r in results]
            if any(result is None for result in answered):
                unanswered.append(request)
            elif not request.results.done():
                request.results.set_result([result for result in answered if result is not None])
        return unanswered
