"""Log-ins: one before each online transfer, and some just to look. Everybody types their own way, intruders too."""

import math
from random import Random

from .bank import DAY, HOME_COUNTRY, Bank, Person, Row

_CAPITALS = {"DE": (51.0, 10.0), "FR": (48.9, 2.4), "ES": (40.4, -3.7), "NL": (52.4, 4.9), "IT": (41.9, 12.5)}
_CAPITALS |= {"PL": (52.2, 21.0), "TR": (39.9, 32.9), "GB": (51.5, -0.1)}
_KEYS = 9
_LOOKS_PER_DAY = 0.08
_LASTS = 3_600


class _Hands:
    """In logarithms of milliseconds."""

    def __init__(self, random: Random) -> None:
        hold, gap = random.gauss(4.5, 0.22), random.gauss(5.3, 0.3)
        self.holds = [random.gauss(hold, 0.15) for _ in range(_KEYS)]
        self.gaps = [random.gauss(gap, 0.3) for _ in range(_KEYS - 1)]
        self.dwell, self.wobble = random.gauss(8.6, 0.4), random.uniform(0.12, 0.3)
        self.home = random.gauss(0, 1.5), random.gauss(0, 1.8)

    def log_in(self, random: Random) -> Row:
        mood = random.gauss(0, 0.1)

        def timings(usual: list[float], wobble: float) -> list[int]:
            return [round(math.exp(random.gauss(value + mood, wobble))) for value in usual]

        typed = {"key_holds_ms": timings(self.holds, 0.7 * self.wobble), "key_gaps_ms": timings(self.gaps, self.wobble)}
        # A fingerprint or a password manager leaves no typing.
        return (typed if random.random() < 0.85 else {}) | {
            "page_dwells_ms": timings([self.dwell] * random.randint(2, 7), 0.6)
        }


def _looks(bank: Bank, person: Person) -> list[Row]:
    times = (bank.waking(person, bank.moment()) for _ in range(round(_LOOKS_PER_DAY * person.pace * bank.days)))
    return [
        {"time": time, "payer": person.account} | bank.surroundings(time, person, online=True)
        for time in times
        if time > max(person.opened, bank.start + DAY / 24)
    ]


def log_in(bank: Bank) -> None:
    rng, hands, open_until = bank.random, dict[str, _Hands](), dict[tuple[str, str], float]()
    online = [row for row in bank.payments if row["type"] == "transfer" and "device" in row]
    for row in sorted(
        [*online, *(look for person in bank.people for look in _looks(bank, person))], key=lambda row: row["time"]
    ):
        if row["time"] < open_until.get((row["payer"], row["device"]), 0):
            continue
        open_until[row["payer"], row["device"]] = row["time"] + _LASTS
        intruder = row.get("fraud_type") == "takeover"
        owner, typist = (
            hands.get(n) or hands.setdefault(n, _Hands(rng))
            for n in (row["payer"], row["scheme"] if intruder else row["payer"])
        )
        north, east = (
            (typist if row.get("intruders_device") else owner).home if row["country"] == HOME_COUNTRY else (0, 0)
        )
        latitude, longitude = _CAPITALS[row["country"]]
        bank.sessions.append(
            {name: row[name] for name in ("device", "ip", "country")}
            | {"time": row["time"] - rng.uniform(40, 400), "account": row["payer"], "fraud": intruder}
            | {
                "latitude": round(latitude + rng.gauss(north, 0.1), 2),
                "longitude": round(longitude + rng.gauss(east, 0.1), 2),
            }
            | typist.log_in(rng)
        )
