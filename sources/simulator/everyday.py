"""Genuine life. It has its own new devices, strangers, bursts and cash, so that none of those gives fraud away."""

from collections.abc import Iterator

from .bank import ABROAD, CATEGORIES, DAY, HOUR, Bank, Person

_MONTH = 30 * DAY


def _moments(bank: Bank, person: Person, per_day: float) -> Iterator[float]:
    time = bank.start
    while (time := time + bank.random.expovariate(per_day * person.pace) * DAY) < bank.end:
        yield bank.waking(person, time)


def _monthly(bank: Bank) -> range:
    return range(bank.start + bank.random.randrange(_MONTH), bank.end, _MONTH)


def _settle_in(bank: Bank) -> None:
    rng, people = bank.random, bank.people
    popularity = [1 / rank for rank in range(1, len(bank.merchants) + 1)]
    for place, person in enumerate(people):
        person.shops = rng.choices(bank.merchants, popularity, k=8)
        if rng.random() < 0.2:
            person.next_device = bank.moment(), bank.name("D", 10)
        if rng.random() < 0.25:
            person.trip = (start := bank.moment()), start + rng.uniform(2, 14) * DAY, rng.choice(ABROAD), bank.new_ip()
        for friend in rng.sample([*people[max(place - 12, 0) : place], *rng.sample(bank.outsiders, 3)], 2):
            person.friends.append(friend)
            friend.friends.append(person)
    start = 0
    while start < len(people):
        household, address = people[start : (start := start + rng.choice((1, 1, 2, 2, 3, 4)))], bank.name("Street ", 6)
        for person in household:
            bank.link(person, "address", address, person.opened)
            person.home_ip = household[0].home_ip
            person.device = household[0].device if rng.random() < 0.3 else person.device
            person.friends += [other for other in household if other is not person]


def _payroll_and_rent(bank: Bank) -> None:
    rng, count = bank.random, len(bank.people)
    employers, landlords = ([bank.new_person(bank.start - 2000 * DAY) for _ in range(count // n)] for n in (120, 25))
    paydays = {employer: _monthly(bank) for employer in employers}
    for person in bank.people:
        if rng.random() < 0.8:
            employer, salary = rng.choice(employers), bank.amount(2400 * person.wealth, 0.15)
            for payday in paydays[employer]:
                bank.pay(payday + rng.uniform(0, 600), employer, salary, payee=person, channel="web")
        if rng.random() < 0.45:
            landlord, rent = rng.choice(landlords), bank.amount(780 * person.wealth, 0.2, by_hand=True)
            for due in _monthly(bank):
                bank.pay(bank.waking(person, due), person, rent, payee=landlord)


def shop(
    bank: Bank, time: float, person: Person, merchant: tuple[str, str], scale: float = 1.0, **fields: object
) -> None:
    fields = {"channel": bank.random.choice(("pos", "pos", "web")), "card": person.card} | fields
    amount = bank.amount(CATEGORIES[merchant[1]] * person.wealth * scale)
    bank.pay(time, person, amount, merchant=merchant[0], category=merchant[1], type="card", **fields)


def _spend(bank: Bank, person: Person) -> None:
    rng = bank.random
    for time in _moments(bank, person, 0.3):
        shop(bank, time, person, rng.choice(person.shops if rng.random() < 0.85 else bank.merchants))
    for time in _moments(bank, person, 0.03):
        bank.pay(
            time,
            person,
            round(bank.amount(130 * person.wealth, 1), -1) + 10,
            type="cash",
            channel="atm",
            card=person.card,
        )
    for time in _moments(bank, person, 0.004):
        bank.pay(time, None, bank.amount(300, by_hand=True), payee=person, type="cash", channel="atm")
    for time in _moments(bank, person, 0.07):
        payer, payee = rng.sample([person, rng.choice(person.friends)], 2)
        bank.pay(time, payer, bank.amount(45 * person.wealth, 1.1, by_hand=True), payee=payee)
    for time in _moments(bank, person, 0.035):  # second-hand goods, tradespeople, deposits
        payer, payee = rng.sample([person, rng.choice(rng.choice((bank.people, bank.outsiders)))], 2)
        bank.pay(time, payer, amount := bank.amount(260, 1.2, by_hand=True), payee=payee)
        if payee.friends and rng.random() < 0.12:  # and the money is needed elsewhere at once
            bank.pay(
                time + rng.uniform(0.2, 30) * HOUR, payee, amount * rng.uniform(0.7, 1), payee=rng.choice(payee.friends)
            )
    for time in _moments(bank, person, 0.008):  # one pays the bill, and the others pay their shares
        shop(bank, time, person, rng.choice(person.shops), scale=4)
        share = bank.amount(32)
        for friend in rng.sample(person.friends, min(len(person.friends), rng.randint(2, 6))):
            bank.pay(time + rng.expovariate(1 / 8) * HOUR, friend, share, payee=person)


def live(bank: Bank) -> None:
    _settle_in(bank)
    _payroll_and_rent(bank)
    for person in bank.people:
        _spend(bank, person)
