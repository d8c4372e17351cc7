"""Writes a report when a case opens or changes: from the template at once, and in Claude's words if they come."""

import os
import time
from collections import deque
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

import msgspec

from ..core.errors import NotFound
from ..core.home import Home, write_private
from ..cypher import statement
from ..engine.journal import Journal
from ..engine.policies import parsed, policy_at
from ..fusion.policy import Reports
from ..graph.neo4j_server import Neo4jAddress
from ..graph.store import Store
from .case_file import CaseFile, read_case
from .claude import Facts, ask_claude
from .report import Draft, digest, report_path, write_report

KEY_VARIABLE = "ANTHROPIC_API_KEY"
_AT_ONCE = 50
_PAUSE_S, _LONGEST_PAUSE_S = 0.5, 3.0
_REST = 50  # times as long as looking through the cases took
_SECONDS_BETWEEN_DRAFTS, _DAY_SECONDS = 600, 86_400  # a growing ring would otherwise be sent at every payment


def withdraw_reports(home: Home, store: Store, cases: Iterable[str]) -> None:
    """Deletes those of these cases, which the job then writes anew, and those of cases that are gone."""
    files, stale = list(home.folder("reports").glob("[!.]*")), set(cases)
    kept = {report_path(home, id, "").name for id in case_ids(store) if id not in stale}
    for file in files:
        if file.stem not in kept:
            file.unlink(missing_ok=True)
    store.write(statement("custody/mark_unreported"), ids=list(stale))


def case_ids(store: Store) -> list[str]:
    return [str(row["id"]) for row in store.read(statement("custody/read_ids", label="Case", key="caseId"))]


class ReportJob:
    def __init__(self, home: Home, neo4j: Neo4jAddress) -> None:
        self._home, self._journal, self._store = home, Journal(home), Store(neo4j)
        self._waiting: dict[str, float] = {}  # each case's money at risk
        self._asked: deque[tuple[float, str]] = deque()
        self._thread, self._problem = ThreadPoolExecutor(1), None
        self._draft: tuple[str, Future[None]] | None = None

    def work(self) -> tuple[float, str | None]:
        """Returns the seconds to pause, and why Claude's last text was not used, if so."""
        began, rows = time.monotonic(), self._store.read(statement("find_unreported"), limit=_AT_ONCE)
        pause = 0 if len(rows) == _AT_ONCE else min(max(_REST * (time.monotonic() - began), _PAUSE_S), _LONGEST_PAUSE_S)
        for row in rows:
            self._waiting.pop(row["id"], None)
            if (case := self._write(row["id"])) and case.status == "open":
                self._waiting[case.id] = case.money_at_risk or 0
        if rows:
            self._store.run([(statement("mark_reported"), rows)])
        settings, key = parsed(policy_at(self._journal)[1].text).reports, os.environ.get(KEY_VARIABLE)
        if not (settings.claude and key):
            self._waiting.clear()
            return pause, f"reports.claude is on, but {KEY_VARIABLE} is not set" if settings.claude else None
        self._take_draft()
        self._ask(settings, key)
        return pause, self._problem

    def _write(self, id: str) -> CaseFile | None:
        with suppress(NotFound, msgspec.ValidationError):  # an investigator deleted it, or made it by hand
            write_report(self._home, case := read_case(self._store, id))
            return case

    def _take_draft(self) -> None:
        if self._draft and self._draft[1].done():
            (id, done), self._draft = self._draft, None
            error = done.exception()
            self._problem = error and f"The report on {id} stays with the template. Claude: {str(error)[:200]}"
            self._write(id)

    def _ask(self, settings: Reports, key: str) -> None:
        now = time.monotonic()
        while self._asked and now - self._asked[0][0] > _DAY_SECONDS:
            self._asked.popleft()
        resting = {id for asked, id in self._asked if now - asked < _SECONDS_BETWEEN_DRAFTS}
        ready = self._waiting.keys() - resting
        if ready and self._draft is None and len(self._asked) < settings.most_per_day:
            del self._waiting[id := max(ready, key=self._waiting.__getitem__)]
            self._asked.append((now, id))
            self._draft = id, self._thread.submit(self._keep_draft, id, settings.model, key)

    def _keep_draft(self, id: str, model: str, key: str) -> None:
        prose = ask_claude(facts := Facts(case := read_case(self._store, id)), model, key)
        facts.checked(prose)
        write_private(
            report_path(self._home, case.id, ".json"), msgspec.json.encode(Draft(digest(facts), model, prose))
        )
