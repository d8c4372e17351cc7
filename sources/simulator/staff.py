"""Honest staff, with what makes fixed rules cry wolf: night shifts, month end, promotions, audits and overtime."""

import time
from dataclasses import dataclass, field

from .bank import DAY, HOUR, Bank, Person, Row


@dataclass(frozen=True)
class Role:
    department: str
    name: str
    accounts: float  # these three are medians, for a session
    megabytes: float
    amount: float
    systems: tuple[str, ...]
    month_end: float = 1.0  # how much more work it brings
    night_share: float = 0.0


_TELLER = Role("branch", "teller", 16, 6, 9_000, ("core", "cash", "crm"), 1.3)
_MANAGER = Role("branch", "manager", 9, 30, 60_000, ("core", "crm", "limits", "reports", "loans"), 1.3)
_CLERK = Role("operations", "clerk", 24, 25, 45_000, ("core", "payments", "archive"), 2.2, 0.25)
_SUPERVISOR = Role("operations", "supervisor", 12, 90, 250_000, ("core", "payments", "approvals", "reports"), 2.2)
_AGENT = Role("support", "agent", 20, 4, 1_500, ("core", "crm", "cards"), 1.0, 0.2)
_ANALYST = Role("finance", "analyst", 4, 160, 0, ("ledger", "warehouse", "reports"), 2.6)
_ROLES = {_TELLER: 6, _MANAGER: 2, _CLERK: 5, _SUPERVISOR: 2, _AGENT: 4, _ANALYST: 3}
_NEXT = {_TELLER: _MANAGER, _CLERK: _SUPERVISOR, _AGENT: _CLERK}
SYSTEMS = sorted({system for role in _ROLES for system in role.systems})
_PROMOTED_PER_DAY = 1 / 700
_REGULAR_SHARE = 0.3  # of customers, who need staff often


@dataclass(eq=False)
class Employee:
    id: str
    role: Role
    hour: float
    night: bool
    diligence: tuple[float, float, float]
    regulars: list[Person]
    promoted_at: float
    sessions: list[Row] = field(default_factory=list)


def _is_month_end(moment: float) -> bool:
    return time.gmtime(moment + 3 * DAY).tm_mon != time.gmtime(moment).tm_mon


def work(bank: Bank, employee: Employee, moment: float, effort: float = 1.0) -> Row:
    rng, promoted = bank.random, moment >= employee.promoted_at and employee.role in _NEXT
    role, month_end = _NEXT[employee.role] if promoted else employee.role, _is_month_end(moment)
    effort *= rng.lognormvariate(0, 0.2) * (role.month_end if month_end else 1)
    accounts, megabytes, amount = (
        usual * own * effort * rng.lognormvariate(0, spread)
        for usual, own, spread in zip(
            (role.accounts, role.megabytes, role.amount), employee.diligence, (0.15, 0.25, 0.35), strict=True
        )
    )
    opened = {
        rng.choice(employee.regulars if rng.random() < 0.92 else bank.people).account for _ in range(round(accounts))
    }
    systems = [system for at, system in enumerate(role.systems) if rng.random() < 0.95**at**2]
    occasions = {
        "promotion": promoted and moment < employee.promoted_at + 14 * DAY,
        "month_end": month_end,
        "night_shift": employee.night,
    }
    session = {"time": moment, "employee": employee.id, "department": role.department, "role": role.name}
    session |= {
        "minutes": round(min(420 * effort**0.3 * rng.lognormvariate(0, 0.12), 720)),
        "megabytes": round(megabytes, 1),
    }
    session |= {"amount": round(amount, 2), "currency": "EUR", "accounts": sorted(opened)}
    session |= {"systems": [*systems, *(name for name in ("mail", "timesheets") if rng.random() < 0.5)]}
    session["occasion"] = next((name for name, holds in occasions.items() if holds), None)
    if bank.start <= moment < bank.end:
        employee.sessions.append(session)
        bank.staff.append(session)
    return session


def employ(bank: Bank, count: int) -> list[Employee]:
    rng, regulars = bank.random, bank.people[: round(_REGULAR_SHARE * len(bank.people))]
    roles, employees = [role for role, share in _ROLES.items() for _ in range(share)], []
    for number in range(count):
        role = roles[number * 7 % len(roles)]
        night, first = rng.random() < role.night_share, rng.randrange(max(len(regulars) - 100, 1))
        diligence = rng.lognormvariate(0, 0.25), rng.lognormvariate(0, 0.4), rng.lognormvariate(0, 0.4)
        hour, promoted_at = rng.gauss(22 if night else 8.5, 0.9), bank.start + rng.expovariate(_PROMOTED_PER_DAY) * DAY
        employees.append(
            employee := Employee(
                bank.name("E", 5), role, hour, night, diligence, regulars[first : first + 100], promoted_at
            )
        )
        for day in range(bank.start - bank.start % DAY, bank.end, DAY):
            if rng.random() < (0.92 if time.gmtime(day).tm_wday < 5 else 0.01):
                late = rng.uniform(1, 4) if rng.random() < 0.02 else 0  # the doctor, a late train
                busy = rng.uniform(1.5, 2.5) if rng.random() < 0.015 else 1  # an audit, a backlog
                session = work(bank, employee, day + (rng.gauss(hour, 0.5) + late) * HOUR, busy)
                if rng.random() < 0.002:  # standing in for another team
                    session["systems"].append(rng.choice([name for name in SYSTEMS if name not in session["systems"]]))
    return employees
