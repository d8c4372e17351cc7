"""A home's model versions, each with its card and its part in the service."""

from collections.abc import Callable
from typing import Any

import msgspec

from ..core.errors import RingfenceError
from ..engine.model import Model
from .succession import Succession


def describe_version(version: str, load: Callable[[str], Model], live: str, succession: Succession) -> dict[str, Any]:
    """A damaged version is described too, so that it hides no other."""
    trial = next((trial for trial in succession.trials[::-1] if trial.challenger == version), None)
    state = "live" if version == live else "" if trial is None else "shadow" if trial.is_open else trial.outcome
    about = {"version": version, "live": version == live, "state": state, "trial": msgspec.to_builtins(trial)}
    try:
        return about | dict(load(version).card)
    except RingfenceError as error:
        return about | {"state": "damaged", "problem": str(error)}
