"""Kinds of fraud that the simulated bank has never seen, to test monitoring with. None of them is reported."""

import math
from collections.abc import Callable
from typing import Any

from .bank import ABROAD, DAY, HOUR, OTHER_BANKS, Bank, Person

USUAL_STRENGTH = 0.01
_MINUTE = 60


class Wave:
    """A gang with a few accounts and one shop of its own, all opened as it starts."""

    def __init__(self, bank: Bank, name: str, start: float) -> None:
        self.bank, self.random, self._name = bank, bank.random, name
        self.mules = [bank.new_person(start) for _ in range(5)]
        self.shop = bank.name("M", 6)

    def pay(self, time: float, payer: Person | None, amount: float, **fields: Any) -> None:
        self.bank.pay(time, payer, amount, fraud_type=self._name, scheme=self._name, **fields)

    def buy(self, time: float, payer: Person, amount: float, merchant: tuple[str, str], **fields: Any) -> None:
        usual = {"merchant": merchant[0], "category": merchant[1], "type": "card", "channel": "web", "card": payer.card}
        self.pay(time, payer, amount, **usual | fields)

    def stranger(self) -> dict[str, str]:
        return {"device": self.bank.name("D", 10), "ip": self.bank.new_ip()}

    def burst(self, time: float, least: int, most: int, minutes: float) -> list[float]:
        return [time + self.random.uniform(0, minutes) * _MINUTE for _ in range(self.random.randint(least, most))]


def _card_testing(wave: Wave, time: float, victim: Person) -> None:
    thief = wave.stranger()
    for moment in wave.burst(time, 1, 3, 5):
        wave.buy(moment, victim, wave.random.uniform(0.5, 2), wave.random.choice(wave.bank.merchants), **thief)


def _skimming(wave: Wave, time: float, victim: Person) -> None:
    country = wave.random.choice(ABROAD)
    for moment in wave.burst(time, 1, 3, 20):
        amount = wave.random.choice((200, 300, 400, 500))
        wave.pay(moment, victim, amount, type="cash", channel="atm", card=victim.card, country=country)


def _parcel_texts(wave: Wave, time: float, victim: Person) -> None:
    wave.pay(time, victim, wave.bank.amount(60, 0.6), payee=wave.random.choice(wave.mules))


def _fake_shop(wave: Wave, time: float, victim: Person) -> None:
    wave.buy(time, victim, wave.bank.amount(90, 0.6), (wave.shop, "clothing"))


def _sim_swap(wave: Wave, time: float, victim: Person) -> None:
    thief, payee = wave.stranger(), wave.bank.new_person(0, wave.random.choice(OTHER_BANKS))
    for moment in wave.burst(time, 1, 3, 30):
        wave.pay(moment, victim, wave.bank.amount(900, 0.5, by_hand=True), payee=payee, **thief)


def _gift_cards(wave: Wave, time: float, victim: Person) -> None:
    for moment in wave.burst(time, 2, 4, 90):
        amount = wave.random.choice((50, 100, 100, 200))
        wave.buy(moment, victim, amount, wave.random.choice(victim.shops), channel="pos")


def _smurfing(wave: Wave, time: float, smurf: Person) -> None:
    amounts = {moment: wave.random.uniform(700, 990) for moment in wave.burst(time, 1, 3, 120)}
    for moment, amount in amounts.items():
        wave.pay(moment, None, round(amount, -1), payee=smurf, type="cash", channel="atm")
    wave.pay(
        time + wave.random.uniform(2, 8) * HOUR, smurf, sum(amounts.values()), payee=wave.random.choice(wave.mules)
    )


def _wallet_theft(wave: Wave, time: float, victim: Person) -> None:
    """The card is enrolled in the thief's phone, under a new number."""
    token = wave.bank.name("C", 12)
    for moment in wave.burst(time, 1, 4, 180):
        merchant = wave.random.choice(wave.bank.merchants)
        wave.buy(moment, victim, wave.bank.amount(150, 0.7), merchant, channel="pos", card=token)


PATTERNS: dict[str, Callable[[Wave, float, Person], None]] = {
    pattern.__name__[1:]: pattern
    for pattern in (
        _card_testing,
        _skimming,
        _parcel_texts,
        _fake_shop,
        _sim_swap,
        _gift_cards,
        _smurfing,
        _wallet_theft,
    )
}


def start_wave(bank: Bank, pattern: str, start: float, strength: float = USUAL_STRENGTH) -> None:
    """From `start` on it meets this share of the customers each day, at the hours when they are up."""
    wave, people = Wave(bank, pattern, start), [person for person in bank.people if person.opened < start]
    for _ in range(math.ceil(strength * len(people) * (bank.end - start) / DAY)):
        victim = bank.random.choice(people)
        if (time := bank.waking(victim, bank.random.uniform(start, bank.end))) >= start:
            PATTERNS[pattern](wave, time, victim)
