"""The service's actor for retraining and shadow scoring. It takes only the processor time that nothing else wants."""

import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import lru_cache
from typing import Any

from ..core import clock
from ..core.errors import RingfenceError
from ..core.home import Home
from ..core.monitoring import Monitoring
from ..core.settings import settings
from ..core.status import Upkeep
from ..engine.journal import Journal
from ..engine.model import load_model, versions
from ..engine.vetting import vetted_model
from ..graph.neo4j_server import Neo4jAddress
from ..graph.store import Store
from .retraining import Retraining
from .shadow import Shadow
from .succession import Trial, editing_succession, read_succession
from .trainer import train_on_ray

_PAUSE_S, _LONGEST_PAUSE_S = 1.0, 30.0
_REST = 4  # times the processor time of a turn


class Steward:
    def __init__(self, home: Home, neo4j: Neo4jAddress) -> None:
        self._home, self._neo4j, self._journal = home, neo4j, Journal(home)
        self._card = lru_cache(maxsize=4)(lambda version: load_model(home, version).card)
        self._shadow: Shadow | None = None
        self._training: tuple[str, Future[str]] | None = None
        self._thread, self._stage = ThreadPoolExecutor(1), ""

    def work(self) -> tuple[float, Upkeep, Trial | None]:
        """Returns the seconds to pause, what `status` shows, and the trial whose challenger is to go live now."""
        began, monitoring, trial = time.process_time(), Monitoring.load(self._home), None
        problems = [monitoring.problem]
        try:
            rules = settings(self._home, "retraining", Retraining)
            self._retrain(rules, monitoring)
            self._try_challenger(rules)
            succession = read_succession(self._home, self._journal)
            trial, problems = succession.trial, [*problems, succession.retraining_problem]
        except RingfenceError as error:
            problems.append(str(error))
        upkeep = Upkeep(
            findings=[finding.text for finding in monitoring.active],
            alert_rate=monitoring.alert_rate,
            alert_precision=monitoring.precision,
            score_drift=monitoring.score_drift,
            challenger=trial and trial.challenger,
            retraining=self._training and self._stage,
            warnings=list(filter(None, problems)),
        )
        pause = min(max(_REST * (time.process_time() - began), _PAUSE_S), _LONGEST_PAUSE_S)
        return pause, upkeep, trial if trial and trial.awaits_promotion else None

    def _retrain(self, rules: Retraining, monitoring: Monitoring) -> None:
        if self._training:
            if self._training[1].done():
                (cause, done), self._training = self._training, None
                with editing_succession(self._home, self._journal) as succession:
                    succession.retraining_problem = (error := done.exception()) and f"Retraining failed: {error}"
                    if not error and not succession.trial:
                        succession.begin(self._journal, done.result(), cause, promote_if_better=rules.promote)
        elif (rules.every or rules.on_drift) and not self._journal.awaits_rebuild():
            succession = read_succession(self._home, self._journal)
            if cause := rules.cause(succession, self._newest_card(), monitoring, clock.now()):
                with Store(self._neo4j) as store:
                    through = store.stamp(self._journal.id).cursor
                if through >= self._journal.epoch().rebuilt_through:  # or Neo4j lacks part of an import
                    self._start(cause, through, rules)

    def _start(self, cause: str, through: int, rules: Retraining) -> None:
        recipe, self._stage = rules.recipe(self._card(self._journal.epoch().model_version)), "Starting"
        with editing_succession(self._home, self._journal) as succession:
            succession.retraining_began_at = clock.now()
        self._training = cause, self._thread.submit(train_on_ray, self._home, self._neo4j, through, recipe, self._say)

    def _say(self, stage: str) -> None:
        self._stage = stage

    def _newest_card(self) -> Any:
        for version in versions(self._home)[::-1]:
            with suppress(RingfenceError):
                return self._card(version)
        return {}

    def _try_challenger(self, rules: Retraining) -> None:
        trial, epoch = read_succession(self._home, self._journal).trial, self._journal.epoch()
        if trial is None or trial.outcome:
            self._shadow = None
            return
        if not self._shadow or (self._shadow.trial.began_at, self._shadow.epoch) != (trial.began_at, epoch):
            self._shadow = None  # frees its engine first
            try:
                vetted_model(self._home, trial.challenger)
            except RingfenceError:
                trial.outcome = "refused"
                self._record(trial)
                return
            self._shadow = Shadow(self._home, epoch, trial)
        standing = self._shadow.work() or trial.standing
        if (standing, outcome := rules.verdict(standing)) != (trial.standing, None):
            trial.standing, trial.outcome = standing, outcome
            self._record(trial)

    def _record(self, trial: Trial) -> None:
        with editing_succession(self._home, self._journal) as succession:
            if succession.trial and succession.trial.began_at == trial.began_at:  # unless a command has ended it
                succession.trials[-1] = trial
