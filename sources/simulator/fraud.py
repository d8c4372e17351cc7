"""Mule rings, account takeovers and push-payment scams."""

import itertools
from typing import Any

from .bank import ABROAD, DAY, HOME_COUNTRY, HOUR, OTHER_BANKS, Bank, Person, Row
from .everyday import shop

_SCHEMES_PER_CUSTOMER_DAY = 1 / 900
_NEVER_REPORTED = 0.05


class Scheme:
    """One gang's one job. The bank learns of all of it at once, days later."""

    def __init__(self, bank: Bank, name: str, start: float) -> None:
        self.bank, self.random, self.start = bank, bank.random, start
        self._name, self.device = name, bank.name("D", 10)
        self.rows, self.cash_outs, self.mules = list[Row](), list[Row](), list[Person]()

    def victim(self) -> Person:
        return self.random.choice(self.bank.people if self.random.random() < 0.6 else self.bank.outsiders)

    def mule(self) -> Person:
        self.mules.append(self._recruit())
        return self.mules[-1]

    def _recruit(self) -> Person:
        """A customer who was recruited, or an account opened for the job, which may pass for a while as ordinary."""
        rng, bank = self.random, self.bank
        if rng.random() < 0.6:
            return rng.choice([person for person in rng.sample(bank.people, 20) if person.opened < self.start])
        mule = bank.new_person(self.start - rng.uniform(1, 40) * DAY)
        mule.device = self.device if rng.random() < 0.5 else mule.device
        for _ in range(rng.randrange(6)):
            shop(bank, bank.waking(mule, rng.uniform(mule.opened, self.start)), mule, rng.choice(bank.merchants))
        return mule

    def pay(self, time: float, payer: Person, payee: Person, amount: float, fraud_type: str, **fields: Any) -> None:
        if payer is not payee:
            row = self.bank.pay(time, payer, amount, payee=payee, fraud_type=fraud_type, scheme=self._name, **fields)
            self.rows.append(row)

    def later(self, time: float) -> float:
        return time + self.random.lognormvariate(0.8, 1.1) * HOUR

    def launder(self, time: float, holder: Person, amount: float) -> None:
        rng = self.random
        layers = [
            [self.mule() for _ in range(width)] for width in rng.choice(([1], [1, 1], [1, 1, 1], [3], [4, 1], [3, 1]))
        ]
        holdings = [(time, holder, amount)]
        for layer in layers:
            arrivals: dict[Person, tuple[float, float]] = {}
            for (since, payer, held), payee in itertools.product(holdings, layer):
                share, sent_at = held / len(layer) * rng.uniform(0.88, 0.99), self.later(since)
                share = max(round(share, -1), 10) if rng.random() < 0.4 else share
                self.pay(sent_at, payer, payee, share, "laundering")
                last, total = arrivals.get(payee, (0.0, 0.0))
                arrivals[payee] = max(last, sent_at), total + share
            holdings = [(since, payee, held) for payee, (since, held) in arrivals.items()]
        for since, payer, held in holdings:
            if rng.random() < 0.3:
                self.pay(
                    self.later(since),
                    payer,
                    self.bank.new_person(0, rng.choice(OTHER_BANKS)),
                    held * 0.95,
                    "laundering",
                )
            elif rng.random() < 0.8:
                cash = max(round(held * rng.uniform(0.5, 0.95), -1), 10)
                time = self.later(since + 6 * HOUR)
                self.cash_outs.append(self.bank.pay(time, payer, cash, type="cash", channel="atm", card=payer.card))

    def report(self) -> None:
        last = max((row["time"] for row in self.rows), default=0)
        reported_at = last + self.random.uniform(1, 6) * DAY if self.random.random() > _NEVER_REPORTED else float("inf")
        for row in self.rows:
            row["reported_at"] = reported_at


def _scam(scheme: Scheme) -> None:
    """Victims pay of their own will, from their own devices."""
    rng, collector, last, total = scheme.random, scheme.mule(), scheme.start, 0.0
    for _ in range(rng.randint(2, 8)):
        victim, amount = scheme.victim(), scheme.bank.amount(420, 0.9, by_hand=True)
        time = scheme.bank.waking(victim, scheme.start + rng.uniform(1, 3) * DAY)
        scheme.pay(time, victim, collector, amount, "scam")
        last, total = max(last, time), total + amount
    scheme.launder(last, collector, total)


def _takeover(scheme: Scheme) -> None:
    rng, bank = scheme.random, scheme.bank
    victim, mule, time, total = rng.choice(bank.people), scheme.mule(), scheme.start, 0.0
    country = rng.choice(ABROAD) if rng.random() < 0.3 else HOME_COUNTRY
    ip = rng.choice(bank.carriers) if country == HOME_COUNTRY and rng.random() < 0.5 else bank.new_ip()
    intruder = (
        {"device": bank.name("D", 10), "ip": ip, "country": country, "intruders_device": True}
        if rng.random() < 0.8
        else {}
    )
    for _ in range(rng.randint(1, 3)):
        time, amount = time + rng.uniform(60, 1800), bank.amount(520 * victim.wealth, 0.8, by_hand=True)
        scheme.pay(time, victim, mule, amount, "takeover", **intruder)
        total += amount
    scheme.launder(time, mule, total)


def _round_trip(scheme: Scheme) -> None:
    mules = [scheme.mule() for _ in range(scheme.random.randint(3, 7))]
    time, amount = scheme.start, scheme.bank.amount(900, 0.8, by_hand=True)
    for payer, payee in itertools.pairwise([*mules, mules[0]]):
        time, amount = scheme.later(time), amount * scheme.random.uniform(0.92, 1)
        scheme.pay(time, payer, payee, amount, "laundering")


def commit(bank: Bank) -> list[Scheme]:
    count, schemes = max(round(len(bank.people) * bank.days * _SCHEMES_PER_CUSTOMER_DAY), 10), []
    for number in range(count):
        # Evenly spread, so that every stretch of days has some.
        start = bank.start + (number + bank.random.random()) / count * (bank.end - bank.start)
        scheme = Scheme(bank, f"S{number + 1}", start)
        bank.random.choices((_scam, _takeover, _round_trip), (5, 3, 2))[0](scheme)
        scheme.report()
        schemes.append(scheme)
    return schemes
