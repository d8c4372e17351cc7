"""Gangs that adapt. They move the same money through the same accounts, so a bank can be compared with itself."""

from dataclasses import dataclass
from random import Random

from .bank import DAY, HOUR, Bank, Person, Row
from .everyday import shop
from .fraud import Scheme

_OF_FRAUD = ("fraud_type", "scheme", "reported_at")
_DAYS_BETWEEN_STEPS = 2.5


@dataclass(frozen=True)
class Evasion:
    """Each gang draws its own way from these ranges."""

    share: float = 1.0  # of the gangs
    pieces: tuple[int, int] = (1, 3)  # that each payment is split into
    slower: tuple[float, float] = (1, 3)  # how many times as long the job takes
    cover: tuple[int, int] = (0, 3)  # innocent-looking payments by each mule
    drift: tuple[int, int] = (0, 2)  # growing payments that go the same way beforehand, and are never reported
    fresh_devices: float = 0.5  # the chance that its mules share no device


class _Gang:
    def __init__(self, scheme: Scheme, evasion: Evasion, opened: dict[str, float]) -> None:
        self._scheme, self._bank, self._opened = scheme, scheme.bank, opened
        self._random = rng = scheme.bank.random
        self._pieces, self._cover, self._drift = (
            rng.randint(*span) for span in (evasion.pieces, evasion.cover, evasion.drift)
        )
        self._slower, self._fresh = rng.uniform(*evasion.slower), rng.random() < evasion.fresh_devices
        self._first = min(row["time"] for row in scheme.rows)

    def work(self) -> None:
        scheme, rng = self._scheme, self._random
        if self._fresh:
            self._change_devices()
        pieces = [piece for row in scheme.rows for piece in self._split(row)]
        last = max(piece["time"] for piece in pieces)
        delay = last - max(row["time"] for row in scheme.rows)
        for piece in pieces:
            self._add(piece | {"reported_at": piece["reported_at"] + delay})
        for row in scheme.cash_outs:
            self._add(row | {"time": self._slowed(row["time"])})
        for row in {(row["payer"], row["payee"]): row for row in reversed(scheme.rows)}.values():
            if row["fraud_type"] != "takeover":  # an intruder was not in the account before
                self._lead_up_to(row)
        for mule in dict.fromkeys(scheme.mules):
            for _ in range(self._cover):
                self._live_a_little(mule, self._bank.waking(mule, rng.uniform(self._first - 2 * DAY, last + DAY)))

    def _change_devices(self) -> None:
        for mule in self._scheme.mules:
            if mule.device == self._scheme.device:
                mule.device = self._bank.name("D", 10)
                for row in (*self._bank.payments, *self._scheme.rows):
                    if row["payer"] == mule.account and "device" in row:
                        row["device"] = mule.device

    def _slowed(self, time: float) -> float:
        return self._first + (time - self._first) * self._slower

    def _split(self, row: Row) -> list[Row]:
        """The pieces are all sent before the money moves on."""
        rng, time = self._random, self._slowed(row["time"])
        arrivals = [
            other["time"]
            for other in self._scheme.rows
            if other["payee"] == row["payer"] and other["time"] < row["time"]
        ]
        since = self._slowed(max(arrivals)) if arrivals else time - self._slower * HOUR
        times = [*(rng.uniform(since, time) for _ in range(self._pieces - 1)), time]
        shares = [rng.uniform(0.5, 1.5) for _ in times]
        return [
            row | {"time": time, "amount": max(round(row["amount"] * share / sum(shares), 2), 0.01)}
            for time, share in zip(times, shares, strict=True)
        ]

    def _lead_up_to(self, row: Row) -> None:
        innocent, time = {name: value for name, value in row.items() if name not in _OF_FRAUD}, self._first
        for step in range(1, self._drift + 1):
            time -= self._random.uniform(0.5, 1.5) * _DAYS_BETWEEN_STEPS * DAY
            amount = self._bank.amount(row["amount"] / self._pieces / 2**step + 10, 0.3, by_hand=True)
            self._add(innocent | {"time": time, "amount": amount})

    def _live_a_little(self, mule: Person, time: float) -> None:
        bank, rng = self._bank, self._random
        if rng.random() < 0.6:
            shop(bank, time, mule, rng.choice(mule.shops or bank.merchants))
        elif (other := rng.choice(mule.friends or bank.people)) is not mule:
            bank.pay(time, mule, bank.amount(45, 1.1, by_hand=True), payee=other)

    def _add(self, row: Row) -> None:
        opened = (self._opened[party] for party in (row["payer"], row["payee"]) if party)
        if max(self._bank.start, *opened) <= row["time"] < self._bank.end:
            self._bank.payments.append(row)


def adapt(bank: Bank, schemes: list[Scheme], evasion: Evasion, seed: int) -> None:
    usual, bank.random = bank.random, Random(f"evasion {seed}")
    adapting = [scheme for scheme in schemes if scheme.rows and bank.random.random() < evasion.share]
    replaced = {id(row) for scheme in adapting for row in (*scheme.rows, *scheme.cash_outs)}
    bank.payments = [row for row in bank.payments if id(row) not in replaced]
    opened = {person.account: person.opened for person in bank.outsiders}
    opened = {row["account"]: row.get("opened_at", opened.get(row["account"], 0)) for row in bank.accounts}
    for scheme in adapting:
        _Gang(scheme, evasion, opened).work()
    bank.random = usual
