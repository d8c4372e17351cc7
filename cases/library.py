"""The investigators' queries. Each file's comments name its question, its parameters and its phrase in Bloom."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

from .. import cypher
from ..core import clock, intake
from ..core.errors import InvalidInput

_PARAMETER = re.compile(
    r"\$(?P<name>\w+)(?: = (?P<default>\S+))? \((?P<kind>text|integer|number|time)\): (?P<meaning>.+)"
)
_PHRASE = "Bloom: "


@dataclass(frozen=True)
class Parameter:
    name: str
    default: str | None  # as a Cypher literal; None if it is required
    kind: str
    meaning: str

    def parse(self, given: object) -> Any:
        """Text stays text, so that account 007 keeps its zeros."""
        if given is None or (given == "null" and (self.kind != "text" or self.default == "null")):
            return None
        if self.kind == "text":
            return str(given)
        if self.kind == "time":
            return clock.to_iso(intake.parse_time(self.name, given))
        try:
            number = (int if self.kind == "integer" else float)(str(given))
        except ValueError:
            number = math.nan
        if not 0 <= number <= 1e12:
            raise InvalidInput(
                self.name, f"must be a{'n' * (self.kind == 'integer')} {self.kind} from 0 up, not {given!r}"
            )
        return number


@dataclass(frozen=True)
class Query:
    name: str
    question: str
    phrase: str
    parameters: Mapping[str, Parameter]
    cypher: str

    @property
    def without_paths(self) -> str:
        """`graph` is always the last column, after `cut`. Its nodes take longer to send than the rest to find."""
        return f"{self.cypher.rpartition('AS cut,')[0]}AS cut, [] AS graph"

    def arguments(self, given: Mapping[str, object]) -> dict[str, Any]:
        if unknown := given.keys() - self.parameters.keys():
            raise InvalidInput(
                min(unknown), f"is no parameter of {self.name}, which takes: {', '.join(self.parameters)}"
            )
        for name, parameter in self.parameters.items():
            if parameter.default is None and name not in given:
                raise InvalidInput(name, f"is required: --param {name}=VALUE")
        return {name: p.parse(given.get(name, (p.default or "").strip("'"))) for name, p in self.parameters.items()}


def _parse(name: str, text: str) -> Query:
    comments = [line.removeprefix("// ") for line in text.splitlines() if line.startswith("// ")]
    parameters = [Parameter(**match.groupdict()) for match in map(_PARAMETER.fullmatch, comments) if match]
    phrase = next(comment.removeprefix(_PHRASE) for comment in comments if comment.startswith(_PHRASE))
    return Query(name, comments[0], phrase, {parameter.name: parameter for parameter in parameters}, text)


@cache
def library() -> dict[str, Query]:
    paths = sorted((path for path in files(cypher).iterdir() if path.name.endswith(".cypher")), key=lambda p: p.name)
    return {(name := path.name.removesuffix(".cypher")): _parse(name, path.read_text()) for path in paths}
