"""A core-banking log with a row for each access, merged into staff sessions."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import msgspec

from ..core import clock
from ..core.events import Base, StaffSession
from ..core.intake import DERIVED_ID_PREFIX

PAUSE = 4 * clock.HOUR  # ends a session that has no id
Line = tuple[int, StaffSession]


def _merged(lines: list[Line]) -> Line:
    accesses = [access for _, access in lines]

    def total(field: str) -> float | None:
        values = [getattr(a, field) for a in accesses if field != "amount_minor" or a.currency == currency]
        return sum(known) if (known := [value for value in values if value is not None]) else None

    first, currency = accesses[0], next((a.currency for a in accesses if a.amount_minor), None)
    session = msgspec.structs.replace(
        first,
        minutes=total("minutes") or (accesses[-1].time - first.time) / clock.MINUTE,
        megabytes=total("megabytes"),
        amount_minor=total("amount_minor"),
        currency=currency,
        base_minor=None,
        base_currency=None,
        unrated=False,
        accounts=sorted({account for access in accesses for account in access.accounts}),
        systems=sorted({system for access in accesses for system in access.systems}),
    )
    if first.id.startswith(DERIVED_ID_PREFIX):
        session.id = DERIVED_ID_PREFIX + Base.key(msgspec.structs.replace(session, id=""))[-24:]
    return lines[0][0], session


def into_sessions(lines: Iterable[Line]) -> Iterator[Line]:
    """Amounts are summed in the session's first currency."""
    groups: dict[tuple[str, str, str], list[list[Line]]] = defaultdict(list)
    for line in sorted(lines, key=lambda line: line[1].time):
        access, named = line[1], not line[1].id.startswith(DERIVED_ID_PREFIX)
        sessions = groups[access.source, access.employee, access.id * named]
        if not sessions or (not named and access.time - sessions[-1][-1][1].time > PAUSE):
            sessions.append([])
        sessions[-1].append(line)
    return (_merged(session) for sessions in groups.values() for session in sessions)
