"""What an investigator needs to know of a ring: its shape, who plays which role, and where the money is."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from ..core.clock import DAY
from ..core.events import Payment
from ..core.rows import FRAUD, FRAUD_ON_PAYER
from ..core.tables import NEVER, NONE, as_of
from .index import LiveIndex
from .layout import UNKNOWN_TIME
from .rings import FoundRing

FAN = 3  # this many counterparties make a fan
_FOLLOWED_FOR = 30 * DAY
_MOST_FOLLOWED = 500
_ESTABLISHED = 30 * DAY

Lookup = Callable[[Iterable[int]], Mapping[int, Payment]]  # by seq


@dataclass(frozen=True)
class Member:
    account: str
    role: str  # victim, mule, collector or cash_out
    holding_minor: int  # of the ring's money, as far as this bank can see


@dataclass(frozen=True)
class Ring:
    payments: Mapping[int, Payment]  # by seq, in time order
    suspicion: Sequence[float]
    shape: str
    members: Sequence[Member]
    currency: str | None  # the ring's commonest. Money in others that have no rate is not counted
    money_in_minor: int
    money_out_minor: int

    @property
    def risk(self) -> float:
        return 100 * sum(self.suspicion) / len(self.suspicion)

    @property
    def money_inside_minor(self) -> int:
        return self.money_in_minor - self.money_out_minor


Contacts = Mapping[str, set[str]]


def _has_cycle(payments: Iterable[Payment]) -> bool:
    """Whether money came back, in time order, to an account that it had left two or more hops before."""
    upstream: dict[str | None, set[str | None]] = defaultdict(set)
    direct: dict[str | None, set[str | None]] = defaultdict(set)
    for payment in payments:
        if payment.payee in upstream[payment.payer] - direct[payment.payer]:
            return True
        direct[payment.payee].add(payment.payer)
        upstream[payment.payee] |= upstream[payment.payer] | {payment.payer}
    return False


def _shape(payments: Iterable[Payment], payers: Contacts, payees: Contacts) -> str:
    gatherers, scatterers = (
        {account for account, others in way.items() if len(others) >= FAN} for way in (payers, payees)
    )
    if any(len(payees[source] & payers[sink]) >= 2 for source in scatterers for sink in gatherers if source != sink):
        return "scatter_gather"
    if gatherers & scatterers:
        return "gather_scatter"
    if gatherers or scatterers:
        return "mesh" if gatherers and scatterers else "fan_in" if gatherers else "fan_out"
    return "cycle" if _has_cycle(payments) else "chain"


def _later_outflows(index: LiveIndex, node: int, start: int, stop: int) -> Iterable[int]:
    """The seqs of what an account paid, in the weeks after a payment."""
    graph = index.graph
    times, voids, seqs = (graph.payments[field] for field in ("time", "void_at", "seq"))
    bound = start + int(times[start : index.payment_count].searchsorted(times[stop] + _FOLLOWED_FOR, "right"))
    side, previous = (
        as_of(graph.payment_chains, graph.nodes["payment"][node], 2 * max(bound, stop + 1)),
        graph.payment_chains["previous"],
    )
    for _ in range(_MOST_FOLLOWED):
        if side == NONE or side >> 1 < start:
            break
        if side & 1 == 0 and voids[side >> 1] == NEVER:
            yield int(seqs[side >> 1])
        side = previous[side]


def _victims(
    index: LiveIndex, found: FoundRing, payments: Iterable[Payment], payers: Contacts, payees: Contacts
) -> set[str]:
    """Accounts that only paid in, unless they fanned out or are known to be new. A label has the last word."""
    graph, victims = index.graph, set[str]()
    for number, payment in zip(found.payments.tolist(), payments, strict=True):
        assert payment.payer
        side, verdict = graph.sides[2 * number], graph.payments[number]["verdict"]
        flag = NONE if verdict == NONE else graph.verdicts[verdict]["flag"]
        standing = graph.nodes[side["node"]]["standing"]
        confirmed = standing != NONE and graph.standings[standing]["confirmed"]
        new = side["opened"] != UNKNOWN_TIME and payment.time - side["opened"] < _ESTABLISHED
        only_paid_in = payment.payer not in payers and len(payees[payment.payer]) < FAN and not new
        if not confirmed and (flag == FRAUD_ON_PAYER or (flag != FRAUD and only_paid_in)):
            victims.add(payment.payer)
    return victims


def profile_ring(index: LiveIndex, found: FoundRing, lookup: Lookup) -> Ring:
    seqs = index.graph.payments["seq"][found.payments].tolist()
    start, stop = int(found.payments.min()), int(found.payments.max())
    outflows = {
        seq
        for node in set(index.parties[found.payments, 1].tolist())
        for seq in _later_outflows(index, node, start, stop)
    }
    known = lookup({*seqs, *outflows})
    payments = {seq: known[seq] for seq in seqs}
    payers, payees = defaultdict[str, set[str]](set), defaultdict[str, set[str]](set)
    for payment in payments.values():
        assert payment.payer and payment.payee
        payers[payment.payee].add(payment.payer)
        payees[payment.payer].add(payment.payee)

    # The ring's money is taken to leave an account first, so what is shown as inside is the least that may be there.
    currency = Counter(payment.compared[1] for payment in payments.values()).most_common(1)[0][0]
    holding, cashed, money_in = Counter[str | None](), Counter[str | None](), 0
    for seq, payment in sorted(known.items(), key=lambda item: (item[1].time, item[0])):
        minor, its_currency = payment.compared
        if its_currency == currency:
            passed_on = min(holding[payment.payer], minor)
            holding[payment.payer] -= passed_on
            if seq in payments:
                holding[payment.payee] += minor
                money_in += minor - passed_on
            else:
                cashed[payment.payer] += passed_on

    victims = _victims(index, found, payments.values(), payers, payees)

    def role(account: str) -> str:
        if account in victims:
            return "victim"
        if len(payers.get(account, ())) >= FAN:
            return "collector"
        return "cash_out" if account not in payees and cashed[account] > holding[account] else "mule"

    members = [Member(account, role(account), holding[account]) for account in sorted({*payers, *payees})]
    shape = _shape(payments.values(), payers, payees)
    return Ring(payments, found.suspicion.tolist(), shape, members, currency, money_in, cashed.total())
