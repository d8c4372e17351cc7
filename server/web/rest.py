"""The REST API. Scoring, explanations and verdicts are passed on to the gRPC service with the caller's own key."""

import io
from collections.abc import Callable
from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from ...cases import entities, queue
from ...cases.case_file import CaseEvent, CaseFile, read_case
from ...cases.queries import run_query
from ...cases.report import Report
from ...cases.statistics import Statistics
from ...core.decision import Decision, Explanation
from ...core.errors import InvalidInput
from ...core.monitoring import Monitoring
from ...core.status import Load, Status
from ...proto import ringfence_pb2 as pb
from ...proto.from_json import UNREADABLE, from_json
from .. import wire
from ..printing import write_csv
from .backend import INVESTIGATE, Backend, Caller
from .metrics import MEDIA_TYPE, metrics_text
from .openapi import Schemas

LARGEST_BODY = 8 * 2**20
Rows = list[dict[str, Any]]
Limit = Annotated[int, Query(ge=1, le=queue.MOST_ROWS)]
router, schemas = APIRouter(prefix="/v1"), Schemas()
_bearer = HTTPBearer(auto_error=False, description="A key from: ringfence keys create")


class NewNote(msgspec.Struct, forbid_unknown_fields=True):
    text: str


class Assignment(msgspec.Struct, forbid_unknown_fields=True):
    assignee: str | None


class Judged(msgspec.Struct):
    labels: int


class Entity(msgspec.Struct):
    thing: entities.Thing
    neighbours: list[entities.Neighbour]


class RingDetail(msgspec.Struct):
    ring: entities.Thing
    members: Rows
    payments: Rows


class Overview(msgspec.Struct):
    load: Load
    recent: Statistics


def _allowed(method: str) -> Any:
    async def check(
        request: Request, given: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]
    ) -> Caller:
        backend: Backend = request.app.state.backend
        return backend.caller(given.credentials if given else "", method)

    return Depends(check)


def _body(kind: Any) -> Any:
    async def parse(request: Request) -> Any:
        content = bytearray()
        async for part in request.stream():
            content += part
            if len(content) > LARGEST_BODY:
                raise InvalidInput("body", f"is larger than {LARGEST_BODY // 2**20} MB")
        try:
            return (
                msgspec.json.decode(content, type=kind)
                if issubclass(kind, msgspec.Struct)
                else from_json(kind, content)
            )
        except (*UNREADABLE, msgspec.DecodeError) as error:
            raise InvalidInput("body", str(error)) from None

    return Depends(parse)


def _route(method: str, path: str, gives: Any, takes: Any = None) -> Callable[[Any], Any]:
    extra = schemas.operation(takes, gives)
    return router.api_route(path, methods=[method], response_class=Response, openapi_extra=extra)


def as_json(value: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(value), status, media_type="application/json")


def as_csv(rows: Rows) -> bytes:
    write_csv(rows, text := io.StringIO())
    return text.getvalue().encode("utf-8-sig")


def _options(
    include_subgraph: bool = False, dry_run: bool = False, timeout_ms: Annotated[int, Query(ge=1, le=60_000)] = 60_000
) -> dict[str, Any]:
    return {"include_subgraph": include_subgraph, "dry_run": dry_run, "timeout_s": timeout_ms / 1000}


Investigator = Annotated[Caller, _allowed(INVESTIGATE)]
Switch = Annotated[Caller, _allowed("Score")]
Options = Annotated[dict[str, Any], Depends(_options)]


@_route("POST", "/score", Decision, pb.Payment)
def score_payment(caller: Switch, payment: Annotated[Any, _body(pb.Payment)], options: Options) -> Response:
    """The same id again returns the first decision. As `timeout_ms` nears, the answer is degraded."""
    return as_json(caller.client.score(payment, **options))


@_route("POST", "/score-session", Decision, pb.Session)
def score_session(caller: Switch, session: Annotated[Any, _body(pb.Session)], options: Options) -> Response:
    return as_json(caller.client.score_session(session, **options))


@_route("POST", "/score-staff-session", Decision, pb.StaffSession)
def score_staff_session(caller: Switch, session: Annotated[Any, _body(pb.StaffSession)], options: Options) -> Response:
    return as_json(caller.client.score_staff_session(session, **options))


@_route("GET", "/explanations/{id:path}", Explanation)
def explain(caller: Investigator, id: str, source: str = "", subject: str = "", plots: bool = False) -> Response:
    return as_json(caller.client.explain(id, source, subject=subject, plots=plots, timeout_s=600))


@_route("GET", "/alerts", list[CaseEvent])
def list_alerts(
    caller: Investigator, before: Annotated[int | None, Query(ge=1, le=2**62)] = None, limit: Limit = 50
) -> Response:
    """The latest first. For the next page, `before` is the last one's `seq`."""
    return as_json(queue.read_alerts(caller.backend.store, before, limit))


@_route("GET", "/cases", queue.Queue)
def list_cases(
    caller: Investigator,
    status: str = "open",
    kind: str | None = None,
    assignee: str | None = None,
    q: str = "",
    offset: Annotated[int, Query(ge=0, le=10**9)] = 0,
    limit: Limit = 50,
) -> Response:
    """By the money at risk. `q` is any id, `status` may be `any`, and an empty `assignee` stands for nobody."""
    filters = {"status": None if status == "any" else status, "kind": kind, "assignee": assignee}
    return as_json(
        queue.read_queue(caller.backend.store, caller.backend.cards, **filters, text=q, offset=offset, limit=limit)
    )


@_route("GET", "/cases/{id:path}/report", Report)
def get_report(caller: Investigator, id: str) -> Response:
    return as_json(wire.to_plain(caller.client.report(id)))


@_route("GET", "/cases/{id:path}/notes", list[queue.Note])
def list_notes(caller: Investigator, id: str) -> Response:
    return as_json(queue.read_notes(caller.backend.store, read_case(caller.backend.store, id, 0).id))


@_route("POST", "/cases/{id:path}/notes", list[queue.Note], NewNote)
def add_note(caller: Investigator, id: str, note: Annotated[Any, _body(NewNote)]) -> Response:
    queue.add_note(caller.backend.store, id, note.text, caller.key.name, caller.backend.cards)
    return list_notes(caller, id)


@_route("PUT", "/cases/{id:path}/assignee", Assignment, Assignment)
def assign_case(caller: Investigator, id: str, assignment: Annotated[Any, _body(Assignment)]) -> Response:
    """To the name of an investigator's key, or to nobody."""
    if assignment.assignee and assignment.assignee not in caller.backend.investigators():
        raise InvalidInput("assignee", "is not the name of an investigator's key")
    queue.assign(caller.backend.store, id, assignment.assignee)
    return as_json(assignment)


@_route("GET", "/cases/{id:path}", CaseFile)
def get_case(caller: Investigator, id: str) -> Response:
    return as_json(read_case(caller.backend.store, id))


@_route("POST", "/verdicts", Judged, pb.Verdict)
def judge(caller: Investigator, verdict: Annotated[Any, _body(pb.Verdict)]) -> Response:
    """On a case, ring, account, transaction, session or staff_session."""
    return as_json(Judged(caller.client.judge(verdict)))


@_route("GET", "/rings", Rows)
def list_rings(caller: Investigator, risk: Annotated[float, Query(ge=0, le=100)] = 0, limit: Limit = 50) -> Response:
    return as_json(run_query(caller.backend.store, "rings", {"risk": risk, "limit": limit}).rows)


def _of_ring(caller: Caller, query: str, id: str) -> Rows:
    entities.read_thing(caller.backend.store, "ring", id, caller.backend.cards)
    return run_query(caller.backend.store, query, {"ring": id, "limit": 100_000}).rows


@_route("GET", "/rings/{id}/freeze-list.csv", "text/csv")
def get_freeze_list(caller: Investigator, id: str) -> Response:
    return Response(as_csv(_of_ring(caller, "ring_freeze_list", id)), media_type="text/csv")


@_route("GET", "/rings/{id}", RingDetail)
def get_ring(caller: Investigator, id: str) -> Response:
    ring = entities.read_thing(caller.backend.store, "ring", id, caller.backend.cards)
    return as_json(RingDetail(ring, _of_ring(caller, "ring_members", id), _of_ring(caller, "ring_timeline", id)))


@_route("GET", "/entities/{kind}/{id:path}", Entity)
def get_entity(caller: Investigator, kind: str, id: str) -> Response:
    """Such as an account, merchant, device, ip, employee or transaction."""
    thing = entities.read_thing(caller.backend.store, kind, id, caller.backend.cards)
    return as_json(Entity(thing, entities.neighbours(caller.backend.store, kind, thing.id)))


@_route("GET", "/statistics", Overview)
def get_statistics(caller: Investigator, days: Annotated[int, Query(ge=1, le=90)] = 7) -> Response:
    return as_json(
        Overview(caller.client.load(), caller.backend.statistics(caller.client.status().model_version, days))
    )


@_route("GET", "/status", Status)
def get_status(caller: Annotated[Caller, _allowed("GetStatus")]) -> Response:
    return as_json(caller.client.status())


@_route("GET", "/monitoring", Monitoring)
def get_monitoring(caller: Investigator) -> Response:
    """Times are in microseconds since 1970."""
    return as_json(Monitoring.load(caller.backend.home))


@_route("GET", "/metrics", MEDIA_TYPE)
def get_metrics(caller: Annotated[Caller, _allowed("GetStatus")]) -> Response:
    """For Prometheus."""
    text = metrics_text(caller.backend.home, caller.client.status(), caller.client.load())
    return Response(text, media_type=MEDIA_TYPE)
