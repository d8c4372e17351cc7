"""The gRPC face of a running service."""

import time
from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import Any

import msgspec

from ..core.decision import Decision
from ..core.errors import InvalidInput, RingfenceError
from ..core.events import DEFAULT_SOURCE, Event, Payment, Scored, decode_event
from ..engine.answers import DECISION, DECISION_WITH_EVIDENCE
from ..intel.document import document_from
from ..proto import ringfence_pb2 as pb
from . import wire
from .access import caller
from .keys import Keys
from .meter import Meter
from .service import Service


def _answer(decision: Decision, sent: Any) -> dict[str, Any]:
    """An id that passes for a card number is stored hashed, but the caller knows it as sent."""
    fields = msgspec.to_builtins(decision)
    fields["id"] = sent.id or decision.id
    return fields


class Rpc:
    def __init__(self, service: Service, keys: Keys) -> None:
        self._service, self._keys, self._sequencer, self.intake = service, keys, service.sequencer, service.intake
        self._meter = Meter()

    async def Score(self, request: pb.ScoreRequest, context: Any) -> pb.Decision:
        return await self._score_one(self.intake.payment, request.payment, request, context)

    async def ScoreSession(self, request: pb.ScoreSessionRequest, context: Any) -> pb.Decision:
        return await self._score_one(self.intake.session, request.session, request, context)

    async def ScoreStaffSession(self, request: pb.ScoreStaffSessionRequest, context: Any) -> pb.Decision:
        return await self._score_one(self.intake.staff_session, request.staff_session, request, context)

    async def ScoreBatch(self, request: pb.ScoreBatchRequest, context: Any) -> pb.ScoreBatchResponse:
        results = await self._for_valid(
            "payments",
            request.payments,
            lambda payment: self.intake.payment(wire.fields_of(payment)),
            lambda payments: self._score(payments, request, context),
        )
        return pb.ScoreBatchResponse(results=self._results(results, request.payments))

    async def Ingest(self, request: pb.IngestRequest, context: Any) -> pb.IngestResponse:
        def take(events: list[Event]) -> Awaitable[Iterable[Any]]:
            return (
                self._score(events, request, context)
                if request.decide or request.dry_run
                else self._sequencer.submit(events)
            )

        results = await self._for_valid("events", request.events, self._event, take)
        sent = (getattr(event, event.WhichOneof("event") or "payment") for event in request.events)
        return pb.IngestResponse(results=self._results(results, sent))

    async def AddIntel(self, request: pb.IntelDocument, context: Any) -> pb.IntelReceipt:
        return wire.to_message(pb.IntelReceipt, await self._service.intel.add(document_from(wire.fields_of(request))))

    async def Explain(self, request: pb.ExplainRequest, context: Any) -> pb.Explanation:
        explanation = await self._service.explainer.explain(*self._named(request), plots=request.plots)
        return wire.to_message(pb.Explanation, explanation)

    async def Inspect(self, request: pb.ExplainRequest, context: Any) -> pb.Inspection:
        found = await self._service.explainer.inspect(*self._named(request))
        return wire.to_message(pb.Inspection, found)

    async def ReadText(self, request: pb.Text, context: Any) -> pb.Reading:
        return wire.to_message(pb.Reading, await self._service.intel.mark_up(request.text))

    async def GetLoad(self, request: pb.StatusRequest, context: Any) -> pb.Load:
        return wire.to_message(pb.Load, self._meter.load())

    async def GetReport(self, request: pb.ReportRequest, context: Any) -> pb.Report:
        return wire.to_message(pb.Report, await self._service.report(request.case_id))

    async def Judge(self, request: pb.Verdict, context: Any) -> pb.JudgeResponse:
        key = caller(self._keys, context.invocation_metadata())
        return pb.JudgeResponse(
            labels=await self._service.judge(wire.fields_of(request) | {"author": key and key.name})
        )

    async def GetStatus(self, request: pb.StatusRequest, context: Any) -> pb.Status:
        return self._status()

    async def Append(self, request: pb.AppendRequest, context: Any) -> pb.IngestResponse:
        events = [decode_event(event) for event in request.events]
        results = await self._sequencer.submit(events, imported=request.history)
        return pb.IngestResponse(results=self._results(results, events))

    async def Rebuild(self, request: pb.RebuildRequest, context: Any) -> pb.Status:
        await self._sequencer.rebuild(request.cause or None, request.author or None)
        return self._status()

    async def Promote(self, request: pb.PromoteRequest, context: Any) -> pb.Status:
        await self._sequencer.promote(request.version, request.author)
        return self._status()

    async def Adopt(self, request: pb.AdoptRequest, context: Any) -> pb.Status:
        await self._service.policies.adopt(request.text, request.author, request.note or None)
        return self._status()

    async def _score_one(self, parse: Callable[[Any], Scored], sent: Any, options: Any, context: Any) -> pb.Decision:
        (result,) = await self._score([parse(wire.fields_of(sent))], options, context)
        if isinstance(result, RingfenceError):
            raise result
        return pb.Decision(**_answer(result, sent))

    async def _score(self, events: list[Any], options: Any, context: Any) -> Sequence[Any]:
        want = DECISION_WITH_EVIDENCE if options.include_subgraph else DECISION
        if not options.dry_run:
            began = time.monotonic()
            results = await self._sequencer.submit(events, want, context.time_remaining())
            self._meter.count(sum(isinstance(event, Payment) for event in events), began)
            return results
        decisions = iter(await self._sequencer.dry_run([event for event in events if isinstance(event, Scored)], want))
        return [isinstance(event, Scored) and next(decisions) for event in events]

    def _named(self, request: pb.ExplainRequest) -> tuple[str, str, str]:
        scrub = self.intake.cards.scrub
        return scrub(request.source) or DEFAULT_SOURCE, scrub(request.id), request.subject

    def _event(self, event: pb.Event) -> Event | None:
        if (kind := event.WhichOneof("event")) is None:
            raise InvalidInput("event", "is empty")
        return getattr(self.intake, kind)(wire.fields_of(getattr(event, kind)))

    @staticmethod
    async def _for_valid(
        field: str,
        items: Any,
        parse: Callable[[Any], Event | None],
        handle: Callable[[list[Any]], Awaitable[Iterable[Any]]],
    ) -> list[Any]:
        """Each item's result, or the error that kept it out."""
        if len(items) > wire.MOST_PER_CALL:
            raise InvalidInput(field, f"are more than {wire.MOST_PER_CALL} in one call")
        results: list[Any] = [False] * len(items)
        valid: dict[int, Event] = {}
        for place, item in enumerate(items):
            try:
                if event := parse(item):
                    valid[place] = event
            except InvalidInput as error:
                results[place] = error
        for place, result in zip(valid, await handle(list(valid.values())) if valid else (), strict=True):
            results[place] = result
        return results

    def _results(self, results: Iterable[Any], sent: Iterable[Any]) -> list[Any]:
        return [
            {"decision": _answer(result, item)}
            if isinstance(result, Decision)
            else {"added": result}
            if isinstance(result, bool)
            else {"error": self._error(result)}
            for result, item in zip(results, sent, strict=True)
        ]

    def _error(self, error: RingfenceError) -> pb.Error:
        return pb.Error(code=wire.code_of(error).name, message=wire.message_of(error, self.intake.cards))

    def _status(self) -> pb.Status:
        return wire.to_message(pb.Status, self._service.status())
