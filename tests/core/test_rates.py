import math
from decimal import Decimal

import pytest
from helpers import at

from ringfence.core import rates
from ringfence.core.errors import InvalidInput
from ringfence.core.fields import Micros
from ringfence.core.home import Home
from ringfence.core.intake import Intake
from ringfence.core.rows import to_rows


def paid(intake, amount, currency, hours, **more):
    fields = {"payer": "a", "payee": "b", "amount": amount, "currency": currency, "time": Micros(at(hours))}
    return intake.payment(fields | more)


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setattr(rates, "_LOOK_EVERY_SECONDS", 0)
    return Home(tmp_path)


def publish(home, *quotes):
    table = rates.Rates.of(home)
    for currency, hours, rate in quotes:
        table.add("EUR", currency, at(hours), Decimal(rate))
    return table.save()


def test_a_payment_is_valued_by_the_rate_of_its_day(home):
    publish(home, ("JPY", 24, "0.007"), ("JPY", 0, "0.006"), ("KWD", 0, "3"), ("IDR", 0, "0.00005"))
    intake = Intake.for_home(home)
    cases = [("1000", "JPY", 23), ("1000", "JPY", 24), ("1.234", "KWD", 1), ("5", "EUR", 1), ("1", "IDR", 1)]
    payments = [paid(intake, *case) for case in cases]
    assert [payment.compared for payment in payments] == [(minor, "EUR") for minor in (600, 700, 370, 500, 1)]
    assert to_rows(enumerate(payments))[["amount", "currency"]].tolist() == [(v, 978) for v in (6, 7, 3.7, 5, 0.01)]


def test_an_amount_with_no_rate_is_missing_for_the_models(home):
    home.settings.write_text('[money]\nbase_currency = "eur"')
    publish(home, ("JPY", 10, "0.006"))
    payments = [paid(Intake.for_home(home), "1000", currency, 9) for currency in ("JPY", "USD")]
    assert all(map(math.isnan, to_rows(enumerate(payments))["amount"]))
    with pytest.raises(InvalidInput, match="base currency is EUR"):
        rates.Rates.of(home).add("USD", "JPY", 0, Decimal(1))


def test_new_rates_reach_a_running_intake_and_make_no_other_payment_of_a_repeat(home):
    intake = Intake.for_home(home)
    before = paid(intake, "10", "USD", 5)
    assert (publish(home, ("USD", 0, "0.9")), publish(home, ("USD", 0, "0.9"))) == (1, 0)
    first = paid(intake, "10", "USD", 5)
    publish(home, ("USD", 0, "0.8"))
    again = paid(intake, "10", "USD", 5)
    assert [payment.base_minor for payment in (before, first, again)] == [None, 900, 800]
    assert before.key() == first.key() == again.key() and again.conflict_with(first) is None
