"""All that the graph holds on one case."""

import msgspec

from ..core import clock, money
from ..core.errors import NotFound
from ..cypher import statement
from ..graph.store import Store

MOST_EVENTS = 200
EVENT_FIELDS = statement("event_fields")


class Member(msgspec.Struct):
    account: str
    role: str
    holding: float
    bank: str | None


class RingSummary(msgspec.Struct):
    id: str
    shape: str
    money_in: float
    money_out: float


class CaseEvent(msgspec.Struct):
    """A payment, log-in or staff session. One that was imported has no decision."""

    id: str
    source: str
    subject: str
    seq: int
    time: int  # in seconds
    doer: str | None
    payee: str | None
    to_merchant: bool
    amount_minor: int | None
    currency: str | None
    message: str | None
    score: float | None
    action: str | None
    called_for: str | None
    fraud: bool | None
    reasons: list[str] | None
    reason_codes: list[str] | None

    @property
    def when(self) -> str:
        return minute_of(self.time)

    @property
    def amount(self) -> str:
        if self.amount_minor is None:
            return ""
        return money_text(money.to_float(self.amount_minor, self.currency), self.currency)


class CaseFile(msgspec.Struct):
    id: str
    kind: str
    status: str
    opened: int
    closed_by: str | None
    assignee: str | None
    merged_into: str | None
    money_at_risk: float | None
    currency: str | None
    risk: float | None
    subjects: list[str]
    ring: RingSummary | None
    members: list[Member]
    event_count: int
    events: list[CaseEvent]  # the latest ones, in time order

    @property
    def payments(self) -> list[CaseEvent]:
        return [event for event in self.events if event.subject == "transaction"]

    @property
    def riskiest(self) -> CaseEvent | None:
        return max(
            (event for event in self.events if event.score is not None), key=lambda e: e.score or 0, default=None
        )


def minute_of(seconds: int) -> str:
    return f"{clock.to_datetime(seconds * clock.SECOND):%Y-%m-%d %H:%M}"


def money_text(amount: float, currency: str | None) -> str:
    return f"{amount:,.{money.minor_digits(currency)}f} {currency or ''}".strip()


def read_case(store: Store, id: str, most_events: int = MOST_EVENTS) -> CaseFile:
    if not (found := store.read(statement("read_case", event_fields=EVENT_FIELDS), id=id, limit=most_events)):
        raise NotFound(f"There is no case {id!r}. See: ringfence query cases")
    return msgspec.convert(found[0], CaseFile)
