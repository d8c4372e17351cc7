"""Six kinds of fraud by staff. Half of the insiders know the bank's fixed limits, and stay just under them."""

from collections.abc import Callable
from typing import Any

from .bank import DAY, HOUR, Bank, Row
from .fraud import Scheme
from .staff import SYSTEMS, Employee, work

# The limits that the simulated bank's own rules set on a session.
MOST_MEGABYTES, MOST_ACCOUNTS, FIRST_HOUR, LAST_HOUR = 500, 100, 6, 22
ADMIN_SYSTEMS = ("user_admin", "database_console", "audit_settings")
_CASES_PER_EMPLOYEE_DAY = 1 / 900
_QUIET_DAYS = 32  # until an account can be called dormant


class Case:
    def __init__(self, bank: Bank, name: str, kind: str, start: float, staff: list[Employee]) -> None:
        self.bank, self.random, self.start, self.staff = bank, bank.random, start, staff
        self.careful = self.random.random() < 0.5
        self._marks, self._rows = {"fraud_type": kind, "scheme": name, "careful": self.careful}, list[Row]()

    def sessions(self, employee: Employee, count: int) -> list[Row]:
        """Their next ordinary sessions, in which the abuse hides."""
        return [self.mark(s) for s in [s for s in employee.sessions if s["time"] >= self.start][:count]]

    def mark(self, session: Row) -> Row:
        self._rows.append(session)
        session.update(self._marks)
        return session

    def report(self) -> None:
        found = max((row["time"] for row in self._rows), default=0) + self.random.uniform(2, 10) * DAY
        for row in self._rows if self.random.random() < 0.7 else ():
            row["reported_at"] = found


def _open(session: Row, accounts: list[str]) -> None:
    session["accounts"] = sorted({*session["accounts"], *accounts})


def _off_hours(case: Case) -> None:
    rng, employee = case.random, case.staff.pop()
    for day in rng.sample(range(7), rng.randint(1, 3)):
        hour = rng.uniform(LAST_HOUR - 1.5, LAST_HOUR) if case.careful else rng.uniform(23, 28)
        hour = rng.uniform(9, 15) if employee.night else hour
        case.mark(work(case.bank, employee, case.start - case.start % DAY + day * DAY + hour * HOUR, 0.6))


def _bulk_download(case: Case) -> None:
    for session in case.sessions(case.staff.pop(), case.random.randint(1, 2)):
        more = session["megabytes"] * case.random.uniform(4, 8) if case.careful else case.random.uniform(600, 3000)
        room = case.random.uniform(0.9, 0.99) * MOST_MEGABYTES
        session["megabytes"] = round(min(more, room) if case.careful and 3 * session["megabytes"] < room else more, 1)


def _privilege_escalation(case: Case) -> None:
    employee = case.staff.pop()
    foreign = [name for name in SYSTEMS if all(name not in session["systems"] for session in employee.sessions)]
    taken = case.random.sample(foreign if case.careful else ADMIN_SYSTEMS, case.random.randint(1, 2))
    for session in case.sessions(employee, case.random.randint(1, 3)):
        session["systems"] += taken


def _slow_escalation(case: Case) -> None:
    sessions = case.sessions(case.staff.pop(), case.random.randint(12, 16))
    for session in sessions:
        grown = session["megabytes"] * 1.1 ** (1 + (session["time"] - sessions[0]["time"]) / DAY)
        session["megabytes"] = round(
            min(grown, max(0.98 * MOST_MEGABYTES, session["megabytes"])) if case.careful else grown, 1
        )


def _dormant_accounts(case: Case) -> None:
    for session in case.sessions(case.staff.pop(), case.random.randint(2, 3)):
        count = case.random.randint(3, 5) if case.careful else case.random.randint(6, 12)
        _open(session, [person.account for person in case.random.sample(case.bank.dormant, count)])


def _collusion(case: Case) -> None:
    """One picks the accounts, another prepares them, and then they pay a mule."""
    rng, bank = case.random, case.bank
    victims = rng.sample(
        [p for p in bank.people if p.opened < bank.start], rng.randint(4, 6) if case.careful else rng.randint(7, 10)
    )
    sessions = [session for _ in range(2) for session in case.sessions(case.staff.pop(), 1)]
    for session in sessions:
        _open(session, [victim.account for victim in victims])
    scheme, total = Scheme(bank, f"{sessions[0]['scheme']}P" if sessions else "", case.start), 0.0
    mule, time = scheme.mule(), max((session["time"] for session in sessions), default=bank.end)
    for victim in victims:
        time, amount = scheme.later(time), bank.amount(450 * victim.wealth, by_hand=True)
        scheme.pay(time, victim, mule, amount, "takeover", channel="branch")
        total += amount
    scheme.launder(time, mule, total)
    scheme.report()


KINDS: dict[str, Callable[[Case], Any]] = {
    abuse.__name__[1:]: abuse
    for abuse in (_off_hours, _bulk_download, _privilege_escalation, _slow_escalation, _dormant_accounts, _collusion)
}


def betray(bank: Bank, employees: list[Employee]) -> None:
    """Nobody does it twice."""
    staff, first = bank.random.sample(employees, len(employees)), bank.start + min(_QUIET_DAYS, bank.days / 2) * DAY
    count = min(max(round(len(staff) * bank.days * _CASES_PER_EMPLOYEE_DAY), len(KINDS)), len(staff) // 2)
    for number in range(count):
        kind = list(KINDS)[number % len(KINDS)]
        last = max(bank.end - (23 if kind == "slow_escalation" else 8) * DAY, first)
        KINDS[kind](case := Case(bank, f"I{number + 1}", kind, bank.random.uniform(first, last), staff))
        case.report()
