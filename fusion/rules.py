"""Rules for the certain cases. Conditions on an event's fields need no engine; those on signals do."""

import ipaddress
import math
import operator
from collections.abc import Callable
from contextlib import suppress
from datetime import date
from decimal import Decimal
from typing import Annotated, Any, Literal, NamedTuple

import msgspec

from ..core import clock, money
from ..core.errors import InvalidInput
from ..core.events import SUBJECTS, Scored
from ..core.fields import parse_time
from ..core.identifiers import canonical_ip

STRONG_THREAT = 0.4
RISKY_LOGIN = -2.0  # log-odds

_COMPARISONS = {"at_least": operator.ge, "above": operator.gt, "at_most": operator.le, "below": operator.lt}
_WORDS = ("channel", "type", "category", "country", "currency", "department", "role")  # in any letter case
_IDS = ("source", "payer", "payee", "merchant", "customer", "account", "employee", "device", "ip")
_NUMBERS = ("amount", "minutes", "megabytes")

Bounds = dict[str, Decimal]
FieldTest = Callable[[Any], bool]


class Test(NamedTuple):
    """A rule, ready to match."""

    rule: Rule
    kind: type[Scored]
    of_fields: list[FieldTest]
    of_signals: dict[str, Bounds]

    def fits(self, event: Scored) -> bool:
        return type(event) is self.kind and (not self.of_fields or all(test(event) for test in self.of_fields))


class Rule(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    name: Annotated[str, msgspec.Meta(min_length=1, max_length=64)]
    action: Literal["allow", "step_up", "review", "block"]
    when: Annotated[dict[str, Any], msgspec.Meta(min_length=1)]
    reason: Annotated[str, msgspec.Meta(max_length=300)] = ""
    on: Literal["transaction", "session", "staff_session"] = "transaction"
    until: Any = None
    despite_breaker: bool = False

    def __post_init__(self) -> None:
        try:
            self.compile()
        except InvalidInput as error:
            raise ValueError(f"rule {self.name}: {error}") from None

    def compile(self) -> Test:
        test = Test(self, kind := SUBJECTS[self.on], [], {})
        fields = {field.removesuffix("_minor") for field in kind.__struct_fields__}
        if "amount" in self.when and "currency" not in self.when:
            raise InvalidInput("amount", 'needs a currency beside it. For payments with none, write currency = ""')
        for name, condition in self.when.items():
            if name == "attributes" and name in fields and isinstance(condition, dict):
                test.of_fields.extend(_attribute_test(*attribute) for attribute in condition.items())
            elif name in fields and name in _NUMBERS:
                test.of_fields.append(_number_test(_reader(name), _bounds(name, condition)))
            elif name in fields and name in (*_WORDS, *_IDS):
                test.of_fields.append(_text_test(name, operator.attrgetter(name), condition))
            elif name in fields:
                raise InvalidInput(name, "cannot be tested by a rule. For a card, use: ringfence list")
            else:
                test.of_signals[name] = _bounds(name, condition)
        if self.until is not None:
            # A day counts to its end.
            until = parse_time("until", self.until) + clock.DAY * _is_day(self.until)
            test.of_fields.append(lambda event: event.time < until)
        return test


def _is_day(value: object) -> bool:
    return type(value) is date or (isinstance(value, str) and len(value.strip()) == len("2027-01-31"))


def _reader(name: str) -> Callable[[Any], Any]:
    def amount(event: Any) -> Decimal | None:
        return event.amount_minor and Decimal(event.amount_minor).scaleb(-money.minor_digits(event.currency))

    return amount if name == "amount" else operator.attrgetter(name)


def _bounds(name: str, condition: Any) -> Bounds:
    given = condition if isinstance(condition, dict) else {"at_least": condition, "at_most": condition}
    if not given or given.keys() - _COMPARISONS.keys():
        raise InvalidInput(name, f"takes a number, or a table of {', '.join(_COMPARISONS)}")
    bounds = {}
    for comparison, limit in given.items():
        if isinstance(limit, str) and limit[-1:].isalpha():
            with suppress(InvalidInput):
                limit = clock.parse_duration(name, limit)
        if not isinstance(limit, int | float) or not math.isfinite(limit):
            raise InvalidInput(name, f"is not a field with text, so it takes a number without quotes, not {limit!r}")
        bounds[comparison] = Decimal(str(limit + 0))
    return bounds


def _number_test(read: Callable[[Any], Any], bounds: Bounds) -> FieldTest:
    limits = [(_COMPARISONS[comparison], limit) for comparison, limit in bounds.items()]

    def test(event: Any) -> bool:
        try:
            return all(compare(Decimal(str(read(event))), limit) for compare, limit in limits)
        except ArithmeticError:  # it is absent, or no number
            return False

    return test


def _attribute_test(name: str, condition: Any) -> FieldTest:
    def read(event: Any) -> str | None:
        return event.attributes.get(name)

    if isinstance(condition, str | list) or (isinstance(condition, dict) and "not" in condition):
        return _text_test(f"attributes.{name}", read, condition)
    if isinstance(condition, bool):
        raise InvalidInput(f"attributes.{name}", 'holds text: write it as it is sent, such as "true"')
    return _number_test(read, _bounds(f"attributes.{name}", condition))


def _text_test(name: str, read: Callable[[Any], str | None], condition: Any) -> FieldTest:
    """`""` stands for an absent value, which otherwise matches nothing, not even `not`."""
    negated = isinstance(condition, dict) and condition.keys() == {"not"}
    values = condition["not"] if negated else condition
    values = values if isinstance(values, list) else [values]
    if not all(isinstance(value, str) for value in values):
        raise InvalidInput(name, "takes text in quotes, a list of such, or { not = … }")
    spelled = str.lower if name in _WORDS else canonical_ip if name == "ip" else str
    known = frozenset(spelled(str(value).strip()) for value in values)
    for code in known if name == "currency" else ():
        money.parse_currency(code or None)
    try:
        ranges = [ipaddress.ip_network(value, strict=False) for value in known if name == "ip" and "/" in value]
    except ValueError as error:
        raise InvalidInput(name, str(error)) from None

    def in_range(value: str) -> bool:
        with suppress(ValueError):  # a pseudonym
            address = ipaddress.ip_address(value)
            return any(address in network for network in ranges)
        return False

    def test(event: Any) -> bool:
        if not (value := read(event)):
            return not negated and "" in known
        return (spelled(value) in known or bool(ranges and in_range(value))) != negated

    return test


_THREAT = {"threat_match": {"at_least": STRONG_THREAT}}
BUILT_IN = (
    Rule("confirmed_payer", "review", {"payer_confirmed": True}, "a payment by a confirmed fraud account is reviewed"),
    Rule("confirmed_payee", "review", {"payee_confirmed": True}, "a payment to a confirmed fraud account is reviewed"),
    Rule("strong_threat", "step_up", _THREAT, "a strong match with threat intelligence is stepped up"),
    Rule("strong_threat", "step_up", _THREAT, "a strong match with threat intelligence is stepped up", "session"),
    Rule("risky_login", "step_up", {"session_risk": {"at_least": RISKY_LOGIN}}, "its log-in was flagged"),
)
