"""The few choices that training leaves to its user."""

from dataclasses import dataclass

from ..core.clock import DAY
from ..core.errors import InvalidInput

PARTS = ("gnn", "graph_features", "behavior", "threat")


@dataclass(frozen=True)
class Recipe:
    seed: int = 0
    label_delay: int = 7 * DAY
    without: frozenset[str] = frozenset()
    effort: float = 1.0  # scales epochs and trees
    harden: bool = False  # payment scores learn from evasive copies of the rings, as the ring finder always does
    workers: int = 0  # that train the GNN together; none stands for one on each node of a Ray cluster

    def __post_init__(self) -> None:
        if unknown := self.without.difference(PARTS):
            raise InvalidInput("--without", f"takes {', '.join(PARTS)}, not {', '.join(sorted(unknown))}")
        if self.without.issuperset(PARTS[:3]):
            raise InvalidInput("--without", "leaves nothing to score with")
