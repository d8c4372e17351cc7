"""The policy file: what a bank does with a score. It is TOML, and nothing in it runs."""

import re
import tomllib
from functools import cache, cached_property
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from ..core.errors import InvalidInput
from .rules import BUILT_IN, Rule, Test

FORMAT = 1
LARGEST_BYTES = 2**20
MOST_RULES = 500
DEFAULT_VERSION = "default"
ANY_CHANNEL = "default"

_Weight = Annotated[float, msgspec.Meta(ge=0, le=10)]


def _share(text: str | float) -> float:
    """A bare 0.2 could be a fifth, or a fifth of a percent."""
    match = re.fullmatch(r"(\d+(?:[.,]\d+)?)\s?%", str(text).strip())
    if not match or (percent := float(match[1].replace(",", "."))) > 100:
        raise ValueError(f'{text!r} is not a percentage in quotes, such as "0.2%"')
    return percent / 100


class _Section(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    pass


class Weights(_Section, frozen=True):
    behavior: _Weight = 1.0
    graph: _Weight = 1.0
    threat: _Weight = 1.0


class Budget(_Section, frozen=True):
    step_up: str | float = "1.5%"
    review: str | float = "0.45%"
    block: str | float = "0.05%"
    step_up_likely_fraud: bool = True

    def __post_init__(self) -> None:
        if sum(self.shares) > 1:
            raise ValueError("the shares add up to more than 100%")

    @property
    def shares(self) -> list[float]:
        return [_share(share) for share in (self.step_up, self.review, self.block)]


class Breaker(_Section, frozen=True):
    blocks: str | float = "5%"
    window: Annotated[int, msgspec.Meta(ge=10, le=100_000)] = 1_000

    def __post_init__(self) -> None:
        if self.most_blocks < 1:
            raise ValueError("it would allow no block at all in its window")

    @property
    def most_blocks(self) -> int:
        return int(_share(self.blocks) * self.window + 1e-9)


class Channel(_Section, frozen=True):
    step_up: Literal["allow", "step_up", "review"] = "step_up"
    review: Literal["allow", "step_up", "review", "block"] = "review"
    fail: Literal["open", "closed"] = "open"
    budget: Budget | None = None


class Reports(_Section, frozen=True):
    claude: bool = False
    model: Annotated[str, msgspec.Meta(min_length=1, max_length=200)] = "claude-sonnet-5-5"
    most_per_day: Annotated[int, msgspec.Meta(ge=0)] = 200


class Policy(_Section, frozen=True, dict=True):
    format: int = FORMAT
    shadow: bool = False
    model_may_block: bool = False
    switched_off: list[str] = []
    weights: Weights = Weights()
    budget: Budget = Budget()
    breaker: Breaker = Breaker()
    channel: dict[str, Channel] = {}
    rule: Annotated[list[Rule], msgspec.Meta(max_length=MOST_RULES)] = []
    reports: Reports = Reports()

    def __post_init__(self) -> None:
        names = [rule.name for rule in self.rule] + list(built_in := {rule.name for rule in BUILT_IN})
        if twice := next((name for name in names if names.count(name) > 1), None):
            raise ValueError(f"there is already a rule named {twice!r}")
        if unknown := set(self.switched_off) - built_in:
            raise ValueError(f"switched_off takes {', '.join(sorted(built_in))}, not {min(unknown)!r}")
        for name, channel in self.channel.items():
            if channel.review == "block" and not self.model_may_block:
                raise ValueError(f'review = "block" on the channel {name!r} needs model_may_block = true')
        if self.model_may_block and self.budget.shares[-1] >= _share(self.breaker.blocks):
            raise ValueError("breaker.blocks must be above budget.block, or the breaker would always be open")

    @cached_property
    def tests(self) -> list[Test]:
        """Of every rule in force. The engine and the sequencer name a rule by its place here."""
        return [rule.compile() for rule in (*self.rule, *BUILT_IN) if rule.name not in self.switched_off]

    def for_channel(self, name: str | None) -> Channel:
        return self.channel.get((name or "").lower()) or self.channel.get(ANY_CHANNEL) or _USUAL_CHANNEL


_USUAL_CHANNEL = Channel()


@cache
def starter_text() -> str:
    """The default policy, spelled out."""
    return Path(__file__).with_name("starter.toml").read_text(encoding="utf-8")


def parse_policy(text: str) -> Policy:
    try:
        fields = tomllib.loads(text)
        if fields.get("format") != FORMAT:  # also keeps an emptied file from passing as the default
            raise InvalidInput("policy", f"must begin with format = {FORMAT}")
        if isinstance(channels := fields.get("channel"), dict):
            fields["channel"] = _inherited(channels, fields.get("budget", {}))
        return msgspec.convert(fields, Policy)
    except (tomllib.TOMLDecodeError, msgspec.ValidationError, RecursionError) as error:
        raise InvalidInput("policy", str(error).replace("`$.", "`")) from None


def _inherited(channels: dict[str, dict], budget: dict) -> dict[str, dict]:
    """A channel has what it leaves out from `default`, and its budget from the bank's."""
    lowered = {name.lower(): channel for name, channel in channels.items()}
    if len(lowered) < len(channels) or not all(isinstance(channel, dict) for channel in lowered.values()):
        raise InvalidInput("policy", "each channel must be one table, such as [channel.instant]")
    if "budget" in (usual := lowered.get(ANY_CHANNEL, {})):
        raise InvalidInput("policy", "the default channel's budget is the one under [budget]")
    for channel in lowered.values():
        if isinstance(channel.get("budget"), dict) and isinstance(budget, dict):
            channel["budget"] = budget | channel["budget"]
    return {name: usual | channel for name, channel in lowered.items()}
