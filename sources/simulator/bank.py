"""The simulated bank's people, and the records that their doings leave. Times are in seconds."""

import math
import random
from dataclasses import dataclass, field
from typing import Any

HOUR, DAY = 3_600, 86_400
HOME_COUNTRY, ABROAD = "DE", ("FR", "ES", "NL", "IT", "PL", "TR", "GB")
OWN_BANK, OTHER_BANKS = "SIMB", ("NORD", "SUED", "WEST", "OSTB")
CATEGORIES = {"grocery": 28, "cafe": 7, "fuel": 55, "transport": 12, "clothing": 60, "electronics": 240, "travel": 320}
_CARRIER_IPS = 6

Row = dict[str, Any]


@dataclass(eq=False)
class Person:
    account: str
    bank: str
    opened: float
    wealth: float
    pace: float
    hour: float  # when they are most active
    card: str
    device: str
    home_ip: str
    carrier_ip: str
    friends: list[Person] = field(default_factory=list)
    shops: list[tuple[str, str]] = field(default_factory=list)
    trip: tuple[float, float, str, str] = (0, 0, "", "")  # from, to, country, IP address
    next_device: tuple[float, str] = (math.inf, "")


class Bank:
    def __init__(self, seed: int, customers: int, start: int, end: int) -> None:
        self.random, self.start, self.end = random.Random(seed), start, end
        self.days = (end - start) // DAY
        self.payments: list[Row] = []
        self.sessions: list[Row] = []
        self.staff: list[Row] = []
        self.dormant: list[Person] = []
        self.links: list[Row] = []
        self.accounts: list[Row] = []
        self._names: set[str] = set()
        self.carriers = [self.new_ip() for _ in range(_CARRIER_IPS)]
        self.merchants = [(self.name("M", 6), self.random.choice(list(CATEGORIES))) for _ in range(customers // 8)]
        self.people = [self.new_person() for _ in range(customers)]
        self.outsiders = [self.new_person(bank=self.random.choice(OTHER_BANKS)) for _ in range(customers // 3)]

    def name(self, prefix: str, digits: int) -> str:
        """Random, so that no id tells when or why it was made."""
        while (name := f"{prefix}{self.random.randrange(10**digits):0{digits}}") in self._names:
            pass
        self._names.add(name)
        return name

    def new_ip(self) -> str:
        return f"2001:db8:{self.random.randrange(1, 65536):x}::{self.random.randrange(1, 65536):x}"  # for documentation

    def moment(self) -> float:
        return self.random.uniform(self.start, self.end)

    def amount(self, median: float, spread: float = 0.7, *, by_hand: bool = False) -> float:
        amount = max(self.random.lognormvariate(math.log(median), spread), 1)
        return max(round(amount, -1), 10) if by_hand and self.random.random() < 0.5 else round(amount, 2)

    def new_person(self, opened: float | None = None, bank: str = OWN_BANK) -> Person:
        rng = self.random
        if opened is None:
            opened = self.moment() if rng.random() < 0.12 else self.start - rng.uniform(1, 3000) * DAY
        person = Person(
            account=self.name("A", 8),
            bank=bank,
            opened=opened,
            wealth=rng.lognormvariate(0, 0.4),
            pace=rng.lognormvariate(-0.2, 0.6),
            hour=rng.gauss(15, 3),
            card=self.name("C", 12),
            device=self.name("D", 10),
            home_ip=self.new_ip(),
            carrier_ip=rng.choice(self.carriers),
        )
        profile: Row = {"account": person.account, "bank": bank, "internal": bank == OWN_BANK}
        if bank == OWN_BANK:
            profile |= {"customer": self.name("P", 8), "opened_at": opened}
            self.link(person, "phone", self.name("+49000", 7), opened)
            self.link(person, "email", self.name("u", 7) + "@example.com", opened)
        self.accounts.append(profile)
        return person

    def link(self, person: Person, kind: str, value: str, time: float) -> None:
        if time < self.end:
            self.links.append({"time": max(time, self.start), "account": person.account, "kind": kind, "value": value})

    def waking(self, person: Person, time: float) -> float:
        """A moment of the same day when this person is likely to be up."""
        return time - time % DAY + self.random.gauss(person.hour, 3.5) % 24 * HOUR

    def surroundings(self, time: float, person: Person, *, online: bool) -> Row:
        away, since, later_device = person.trip[0] <= time < person.trip[1], *person.next_device
        row = {
            "country": person.trip[2] if away else HOME_COUNTRY,
            "channel": self.random.choice(("app", "app", "web")),
        }
        if online:
            usual_ip = self.random.choice((person.home_ip, person.carrier_ip))
            row |= {
                "device": later_device if time >= since else person.device,
                "ip": person.trip[3] if away else usual_ip,
            }
        return row

    def pay(self, time: float, payer: Person | None, amount: float, **fields: Any) -> Row:
        """What the bank sees of the payer's surroundings is filled in, unless it is given."""
        row: Row = {"time": time, "payer": payer and payer.account, "amount": round(amount, 2), "currency": "EUR"}
        row |= {"type": "transfer", "channel": "inbound"}
        if payer and payer.bank == OWN_BANK:
            row |= self.surroundings(time, payer, online=fields.get("channel", "app") in ("app", "web"))
        row["status"] = "declined" if self.random.random() < 0.01 else "settled"
        payee = fields.pop("payee", None)
        row |= fields | {"payee": payee and payee.account}
        if max(self.start, *(party.opened for party in (payer, payee) if party)) <= time < self.end:
            self.payments.append(row)
        return row

    def tables(self, since: float, until: float) -> dict[str, Any]:
        """A data folder's tables, and the truth, which the product never reads."""
        payments = sorted(self.payments, key=lambda row: row["time"])
        for prefix, subject, rows in (
            ("T", "transaction", payments),
            ("L", "session", self.sessions),
            ("W", "staff_session", self.staff),
        ):
            for number, row in enumerate(sorted(rows, key=lambda row: row["time"]), 1):
                row.update(id=f"{prefix}{number:07}", subject=subject, fraud=row.get("fraud", "fraud_type" in row))

        def within(rows: list[Row], column: str) -> list[Row]:
            kept = (row for row in rows if since <= row.get(column, 0) < min(until, self.end))
            return sorted(kept, key=lambda row: int(row.get(column, 0)))

        reported = within([row for row in (*payments, *self.staff) if "reported_at" in row], "reported_at")
        sessions, staff = within(self.sessions, "time"), within(self.staff, "time")
        return {
            "transactions": _table(
                within(payments, "time"),
                "id time payer payee merchant amount currency type status channel card device ip country category",
            ),
            "labels": _table(reported, "reported_at subject id fraud fraud_type"),
            "sessions": _table(
                sessions,
                "id time account device ip country latitude longitude key_holds_ms key_gaps_ms page_dwells_ms",
            ),
            "staff": _table(
                staff, "id time employee department role minutes megabytes amount currency accounts systems"
            ),
            "links": _table(within(self.links, "time"), "time account kind value"),
            "accounts": _table(
                within(sorted(self.accounts, key=lambda row: row["account"]), "opened_at"),
                "account customer bank internal opened_at",
            ),
            "truth": _table(within(payments, "time"), "id fraud fraud_type scheme"),
            "truth_of_sessions": _table(sessions, "id fraud"),
            "truth_of_staff": _table(staff, "id fraud fraud_type scheme careful occasion"),
        }


def _table(rows: list[Row], columns: str) -> Any:
    import pyarrow as pa

    def column(name: str) -> Any:
        values = [row.get(name) for row in rows]
        if name == "time" or name.endswith("_at"):
            return pa.array([None if value is None else int(value) for value in values], pa.timestamp("s", "UTC"))
        return pa.array(values)

    return pa.table({name: column(name) for name in columns.split()})
