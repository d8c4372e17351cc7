"""What behaviour's scorers have learned. Any part may be absent."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import msgspec


class Line(msgspec.Struct):
    """Log-odds that an event is someone else's, from its errors."""

    weights: list[float]
    bias: float


class Column(msgspec.Struct):
    """One of a file's columns, as the sequence model encodes it."""

    name: str
    attribute: bool
    category: bool
    scales: list[float] = []  # of a number: the centre and spread of it, and of its logarithm


class Encoding(msgspec.Struct):
    columns: list[Column]
    label_delay: int


class Learned(msgspec.Struct):
    payment_error: Line | None = None  # its weights are alpha
    modalities: dict[str, Line] = {}  # theirs are beta
    encoding: Encoding | None = None


@dataclass(frozen=True)
class BehaviorModel:
    learned: Learned = field(default_factory=Learned)
    networks: Mapping[str, bytes] = field(default_factory=dict)  # ONNX, by name

    @property
    def sequence_networks(self) -> list[bytes]:
        return [onnx for name, onnx in self.networks.items() if name.startswith("sequence")]
