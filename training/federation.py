"""Federated averaging (McMahan et al. 2017). Each site is a Ray actor, and the coordinator sees only `Update`s."""

import math
import queue
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..behavior.staff_networks import DAYS
from ..core.biometrics import MODALITIES
from ..core.errors import InvalidInput, RingfenceError
from ..core.priority import SPARE
from ..core.tables import Array
from ..core.teams import Combiner, Team, assign, flattened
from ..engine.cluster import start_actor, stop_actor
from .examples import FOLDS
from .privacy import clipped, noise_multiplier, secret_noise

if TYPE_CHECKING:
    from torch import Tensor

# In the order in which training takes them. A site leaves out those that it has no data for.
NETWORKS = (
    *MODALITIES,
    "payments",
    *(f"{kind}{fold}" for kind in ("planted_gnn", "gnn", "sequence") for fold in range(FOLDS)),
    *DAYS,
)
MOST_NETWORKS = len(NETWORKS) - FOLDS  # a site trains its GNNs on labels or on planted rings, never both
ROUNDS, FEWEST_ROUNDS = 100, 10
CLIP = 10.0
_BEARABLE_NOISE = 0.02  # in each weight, over all rounds
_MOST_EPSILON = 1e6


@dataclass(frozen=True)
class Terms:
    """What the sites agree on. None of it depends on their data."""

    sites: int
    effort: float = 1.0
    epsilon: float | None = None
    delta: float = 1e-6

    def __post_init__(self) -> None:
        if self.sites < 2:
            raise InvalidInput("--site", "must be given at least twice, once for each home")
        if self.epsilon is not None and not 0.01 <= self.epsilon <= _MOST_EPSILON:
            raise InvalidInput("--epsilon", f"must be from 0.01 to {_MOST_EPSILON:,.0f}")
        if not 1e-15 <= self.delta <= 0.1:
            raise InvalidInput("--delta", "must be from 1e-15 to 0.1")

    @property
    def rounds(self) -> int:
        """For each network."""
        return max(round(ROUNDS * self.effort), FEWEST_ROUNDS)

    @property
    def _noise_over_clip(self) -> float:
        """Two histories' clipped updates may point opposite ways, so the sensitivity is twice the clip."""
        return 2 * noise_multiplier(self.epsilon, self.delta, MOST_NETWORKS * self.rounds) if self.epsilon else 0.0

    @property
    def clip(self) -> float:
        """Under noise it shrinks, so that a strict ε costs the help of the others, and not the site's own model."""
        piled_up = self._noise_over_clip * math.sqrt(self.rounds / self.sites)
        return min(CLIP, _BEARABLE_NOISE / piled_up) if piled_up else CLIP

    @property
    def noise(self) -> float:
        return self._noise_over_clip * self.clip

    def summary(self) -> dict[str, Any]:
        private = {"epsilon": self.epsilon, "delta": self.delta, "noise": self.noise} if self.epsilon else {}
        return {"sites": self.sites, "rounds": self.rounds, "clip": self.clip, **private}


class Update(NamedTuple):
    network: str
    change: Array


Exchange = Callable[[Update], Array]  # a site's update in, the mean of all sites' out


class _Averaging(Combiner):
    """Sites start from one seed, so no weights need be sent. What the clip cuts off waits for a later round."""

    def __init__(self, name: str, terms: Terms, exchange: Exchange) -> None:
        self._name, self._exchange, self._rounds = name, exchange, terms.rounds
        self._clip, self._noise, self._agreed = terms.clip, terms.noise, np.zeros(0)
        self.sites = terms.sites

    def combine_weights(self, shared: Sequence[Tensor], done: int, steps: int) -> None:
        weights = flattened(shared).astype(float)
        if not done:
            self._agreed = weights
        # However many steps a site's data calls for, the others see the same number of rounds.
        for _ in range(done * self._rounds // steps - max(done - 1, 0) * self._rounds // steps):
            change = clipped(weights - self._agreed, self._clip)
            noise = self._noise * secret_noise(len(change)) if self._noise else 0
            mean = self._exchange(Update(self._name, (change + noise).astype(np.float32)))
            self._agreed = self._agreed + mean
            assign(shared, weights := weights - change + mean)


class SiteTeam(Team):
    federated = True

    def __init__(self, terms: Terms, exchange: Exchange) -> None:
        self._terms, self._exchange, self._sent = terms, exchange, 0

    def combiner(self, name: str) -> Combiner:
        return _Averaging(name, self._terms, self._send)

    def _send(self, update: Update) -> Array:
        self._sent += 1
        if self._sent > MOST_NETWORKS * self._terms.rounds:
            raise RingfenceError("The site has sent as many updates as its privacy account allows")
        return self._exchange(update)


class Site:
    def __init__(self) -> None:
        self._updates, self._means = queue.SimpleQueue[Update | None](), queue.SimpleQueue[Array]()

    def run[Result](self, work: Callable[[Team], Result], terms: Terms) -> Result:
        try:
            return work(SiteTeam(terms, self._exchange))
        finally:
            self._updates.put(None)

    def next_update(self, mean: Array | None) -> Update | None:
        """None once its work has ended."""
        if mean is not None:
            self._means.put(mean)
        return self._updates.get()

    def _exchange(self, update: Update) -> Array:
        self._updates.put(update)
        return self._means.get()


def coordinate(
    sites: list[str], ask: Callable[[list[str], Array | None], list[Update | None]], say: Callable[[str], None]
) -> None:
    """`ask` gives some sites the last mean, and returns their next updates. Sites weigh alike, so no count is sent."""
    waiting, asked, mean, current = dict[str, Update | None](), sites, None, ""
    while True:
        waiting.update(zip(asked, ask(asked, mean), strict=True))
        if not (updates := {site: update for site, update in waiting.items() if update}):
            return
        network = min((update.network for update in updates.values()), key=NETWORKS.index)
        asked = [site for site, update in updates.items() if update.network == network]
        mean = np.mean([updates[site].change for site in asked], axis=0)
        if current != (current := network):
            say(f"Training the network {network} at {len(asked)} of {len(sites)} sites")


def federate[Result](
    works: Mapping[str, Callable[[Team], Result]],
    terms: Terms,
    say: Callable[[str], None],
    nodes: Mapping[str, str] | None = None,
) -> dict[str, Result]:
    """Runs each site's work in an actor of its own, on its node. Ray must be running."""
    import ray

    actors = {site: start_actor(Site, node=(nodes or {}).get(site), rank=SPARE, max_concurrency=2) for site in works}
    results = {site: actors[site].run.remote(work, terms) for site, work in works.items()}

    def heard_from(site: str, reference: Any) -> Any:
        try:
            return ray.get(reference)
        except RingfenceError as error:
            raise RingfenceError(f"{site}: {getattr(error, 'cause', error)}") from None
        except ray.exceptions.RayActorError:  # pyright: ignore[reportAttributeAccessIssue]
            raise RingfenceError(f"{site}: its process died. The usual cause is too little memory") from None

    def ask(sites: list[str], mean: Array | None) -> list[Update | None]:
        asked = {site: actors[site].next_update.remote(mean) for site in sites}
        updates = {site: heard_from(site, reference) for site, reference in asked.items()}
        for site in sites:
            if not updates[site]:
                heard_from(site, results[site])  # one site's failure stops the others
        return list(updates.values())

    try:
        coordinate(list(works), ask, say)
        return {site: heard_from(site, result) for site, result in results.items()}
    finally:
        for actor in actors.values():
            stop_actor(actor)
