"""The full explanation of a past decision, recomputed from what was known then."""

from typing import Any

from ray.exceptions import RayError

from ..core.decision import Explanation
from ..core.errors import InvalidInput, NotFound, Unavailable
from ..core.events import SUBJECTS, Scored
from ..core.home import Home
from ..core.rows import to_rows
from ..engine.cluster import start_actor
from ..engine.host import EngineHost
from ..engine.journal import Epoch
from ..engine.model import load_model
from ..engine.sequencer import Sequencer
from ..engine.subgraph import build_subgraph
from ..engine.turn import name_indicator


class Explainer:
    def __init__(self, home: Home, sequencer: Sequencer) -> None:
        self._home, self._sequencer = home, sequencer
        self._past_engine: tuple[Epoch, Any] | None = None

    async def explain(self, source: str, id: str, subject: str = "") -> Explanation:
        """With no subject, a payment comes before a session of the same id."""
        if subject and subject not in SUBJECTS:
            raise InvalidInput("subject", f"must be one of {', '.join(SUBJECTS)}")
        journal = self._sequencer.journal
        found = (journal.scored(name, source, id) for name in ([subject] if subject else SUBJECTS))
        own, decided = next((pair for pair in found if pair[0]), (None, None))
        if own is None or not isinstance(own.event, Scored):
            raise NotFound(f"There is no payment or session {id!r} from the source {source!r}")
        if decided is None or decided.decision is None:
            raise NotFound(f"{id!r} is stored, but was never scored")
        arguments, epoch = (to_rows([(own.seq, own.event)]).tobytes(), decided.seq), journal.epoch(decided.seq)
        if epoch == journal.epoch():
            answer, contributions = await self._sequencer.ask_engine("explain", *arguments)
        else:
            answer, contributions = await self._ask_past_engine(epoch, *arguments)
        decision, cited = decided.decision, journal.at(edge[0] for edge in answer.evidence)
        name_indicator(contributions, answer, cited)
        if decision.subgraph is None:
            decision.subgraph = build_subgraph(own.event, own.seq, answer.evidence, cited)
        return Explanation(decision=decision, contributions=contributions, replayed_score=answer.decision.score)

    async def _ask_past_engine(self, epoch: Epoch, *arguments: Any) -> Any:
        """The latest one is kept: an investigator's next question is often about the same days."""
        if self._past_engine is None or self._past_engine[0] != epoch:
            load_model(self._home, epoch.model_version)  # here, a missing model gives a clear error
            self._past_engine = epoch, start_actor(EngineHost, self._home, epoch)
        actor = self._past_engine[1]
        try:
            return await actor.explain.remote(*arguments)
        except RayError as error:
            self._past_engine = None
            raise Unavailable(f"The engine for that decision failed: {error}") from None
