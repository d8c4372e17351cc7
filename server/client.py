"""A small typed client. It raises `ringfence.core.errors`, of which only `Unavailable` is worth a retry."""

import copy
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

import grpc

from ..core.decision import Decision, Explanation, Inspection
from ..core.errors import RingfenceError, Unavailable
from ..core.home import Home
from ..core.status import Load, Status
from ..intel.document import Receipt
from ..intel.text.annotation import Reading
from ..proto import ringfence_pb2 as pb
from ..proto import ringfence_pb2_grpc as services
from . import request_log, wire
from .keys import Keys

DEFAULT_TIMEOUT_S = 60.0


class Client:
    def __init__(self, address: str, key: str, credentials: grpc.ChannelCredentials | None = None) -> None:
        options = [("grpc.max_receive_message_length", wire.LARGEST_MESSAGE), ("grpc.enable_http_proxy", 0)]
        self._channel = (
            grpc.secure_channel(address, credentials, options)
            if credentials
            else grpc.insecure_channel(address, options)
        )
        self._metadata = (("authorization", f"Bearer {key}"),)
        self._service = services.RingfenceStub(self._channel)
        self.admin = services.AdminStub(self._channel)

    @classmethod
    def for_home(cls, path: Path | str) -> Self:
        """Finds the service that runs on a home, and uses the home's own admin key."""
        home = Home(Path(path))
        if not home.is_served:
            raise Unavailable(f"No service is ready on {home.path}. Start one with: ringfence serve")
        return cls(home.service_address.read_text(), Keys(home).own())

    def with_key(self, key: str) -> Self:
        """Another caller on the same connection."""
        other = copy.copy(self)
        other._metadata = (("authorization", f"Bearer {key}"),)
        return other

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._channel.close()

    def score(
        self,
        payment: pb.Payment,
        *,
        include_subgraph: bool = False,
        dry_run: bool = False,
        timeout_s: float = DEFAULT_TIMEOUT_S,
    ) -> Decision:
        request = pb.ScoreRequest(payment=payment, include_subgraph=include_subgraph, dry_run=dry_run)
        return wire.from_message(Decision, self.call(self._service.Score, request, timeout_s))

    def score_batch(
        self,
        payments: Iterable[pb.Payment],
        *,
        include_subgraph: bool = False,
        dry_run: bool = False,
        timeout_s: float = DEFAULT_TIMEOUT_S,
    ) -> list[Decision | RingfenceError]:
        request = pb.ScoreBatchRequest(payments=payments, include_subgraph=include_subgraph, dry_run=dry_run)
        results = self.call(self._service.ScoreBatch, request, timeout_s).results
        return [_error(result) or wire.from_message(Decision, result.decision) for result in results]

    def score_session(
        self,
        session: pb.Session,
        *,
        include_subgraph: bool = False,
        dry_run: bool = False,
        timeout_s: float = DEFAULT_TIMEOUT_S,
    ) -> Decision:
        request = pb.ScoreSessionRequest(session=session, include_subgraph=include_subgraph, dry_run=dry_run)
        return wire.from_message(Decision, self.call(self._service.ScoreSession, request, timeout_s))

    def score_staff_session(
        self,
        session: pb.StaffSession,
        *,
        include_subgraph: bool = False,
        dry_run: bool = False,
        timeout_s: float = DEFAULT_TIMEOUT_S,
    ) -> Decision:
        request = pb.ScoreStaffSessionRequest(staff_session=session, include_subgraph=include_subgraph, dry_run=dry_run)
        return wire.from_message(Decision, self.call(self._service.ScoreStaffSession, request, timeout_s))

    def score_events(
        self,
        events: Iterable[pb.Event],
        *,
        include_subgraph: bool = False,
        dry_run: bool = False,
        timeout_s: float = DEFAULT_TIMEOUT_S,
    ) -> list[Decision | bool | RingfenceError]:
        """As `ingest`, but payments, sessions and staff sessions get decisions."""
        request = pb.IngestRequest(events=events, decide=True, include_subgraph=include_subgraph, dry_run=dry_run)
        response = self.call(self._service.Ingest, request, timeout_s)
        return [
            wire.from_message(Decision, result.decision) if result.HasField("decision") else receipt
            for result, receipt in zip(response.results, receipts(response), strict=True)
        ]

    def score_quietly(
        self, events: Iterable[pb.Event], *, timeout_s: float = DEFAULT_TIMEOUT_S
    ) -> list[RingfenceError | None]:
        """As `score_events`, for a caller who reads the decisions elsewhere: only why each was refused, if it was."""
        response = self.call(self._service.Ingest, pb.IngestRequest(events=events, decide=True), timeout_s)
        return [_error(result) for result in response.results]

    def add_intel(self, document: pb.IntelDocument, *, timeout_s: float | None = None) -> Receipt:
        return wire.from_message(Receipt, self.call(self._service.AddIntel, document, timeout_s))

    def ingest(
        self, events: Iterable[pb.Event], *, timeout_s: float = DEFAULT_TIMEOUT_S
    ) -> list[bool | RingfenceError]:
        """For each event: whether it was new, or why it was refused."""
        return receipts(self.call(self._service.Ingest, pb.IngestRequest(events=events), timeout_s))

    def explain(
        self, id: str, source: str = "", *, subject: str = "", plots: bool = False, timeout_s: float = DEFAULT_TIMEOUT_S
    ) -> Explanation:
        request = pb.ExplainRequest(id=id, source=source, subject=subject, plots=plots)
        return wire.from_message(Explanation, self.call(self._service.Explain, request, timeout_s))

    def inspect(
        self, id: str, source: str = "", *, subject: str = "", timeout_s: float = DEFAULT_TIMEOUT_S
    ) -> Inspection:
        request = pb.ExplainRequest(id=id, source=source, subject=subject)
        return wire.from_message(Inspection, self.call(self._service.Inspect, request, timeout_s))

    def read_text(self, text: str, *, timeout_s: float | None = None) -> Reading:
        return wire.from_message(Reading, self.call(self._service.ReadText, pb.Text(text=text), timeout_s))

    def load(self, *, timeout_s: float = DEFAULT_TIMEOUT_S) -> Load:
        return wire.from_message(Load, self.call(self._service.GetLoad, pb.StatusRequest(), timeout_s))

    def report(self, case_id: str, *, timeout_s: float = DEFAULT_TIMEOUT_S) -> pb.Report:
        return self.call(self._service.GetReport, pb.ReportRequest(case_id=case_id), timeout_s)

    def judge(self, verdict: pb.Verdict, *, timeout_s: float = DEFAULT_TIMEOUT_S) -> int:
        return self.call(self._service.Judge, verdict, timeout_s).labels

    def status(self, *, timeout_s: float = DEFAULT_TIMEOUT_S) -> Status:
        return wire.from_message(Status, self.call(self._service.GetStatus, pb.StatusRequest(), timeout_s))

    def call(self, method: Any, request: Any, timeout_s: float | None) -> Any:
        id = request_log.current_id.get()
        metadata = (*self._metadata, (request_log.HEADER, id)) if id else self._metadata
        try:
            return method(request, timeout=timeout_s, metadata=metadata)
        except grpc.RpcError as error:
            raise wire.error_from(error.code().name, error.details() or "") from None


def _error(result: Any) -> RingfenceError | None:
    return wire.error_from(result.error.code, result.error.message) if result.HasField("error") else None


def receipts(response: pb.IngestResponse) -> list[bool | RingfenceError]:
    return [_error(result) or result.added for result in response.results]
