"""Writes a report when a case opens or changes: from the template at once, and in Claude's words if they come."""

import os
import time
from collections import deque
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
_SECONDS_BETWEEN_DRAFTS, _DAY_SECONDS = 600, 86_400  # a growing ring would otherwise be sent at every payment


class ReportJob:
    def __init__(self, home: Home, neo4j: Neo4jAddress, niceness: int = 0) -> None:
        os.nice(niceness)
        self._home, self._journal, self._store = home, Journal(home), Store(neo4j)
        self._waiting: dict[str, CaseFile] = {}
        self._asked: deque[tuple[float, str]] = deque()
        self._thread, self._problem = ThreadPoolExecutor(1), None
        self._draft: tuple[str, Future[None]] | None = None

    def work(self) -> tuple[bool, str | None]:
        """Returns whether more is to be done at once, and why Claude's last text was not used, if so."""
        settings, key = parsed(policy_at(self._journal)[1].text).reports, os.environ.get(KEY_VARIABLE)
        rows = self._store.read(statement("find_unreported"), limit=_AT_ONCE)
        for row in rows:
            self._waiting.pop(row["id"], None)
            if (case := self._write(row["id"])) and case.status == "open":
                self._waiting[case.id] = case
        if rows:
            self._store.run([(statement("mark_reported"), rows)])
        if not (settings.claude and key):
            self._waiting.clear()
            return len(
                rows
            ) == _AT_ONCE, f"reports.claude is on, but {KEY_VARIABLE} is not set" if settings.claude else None
        self._take_draft()
        self._ask(settings, key)
        return len(rows) == _AT_ONCE, self._problem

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
        ready = [case for case in self._waiting.values() if case.id not in resting]
        if ready and self._draft is None and len(self._asked) < settings.most_per_day:
            case = self._waiting.pop(max(ready, key=lambda case: case.money_at_risk or 0).id)
            self._asked.append((now, case.id))
            self._draft = case.id, self._thread.submit(self._keep_draft, case, settings.model, key)

    def _keep_draft(self, case: CaseFile, model: str, key: str) -> None:
        prose = ask_claude(facts := Facts(case), model, key)
        facts.checked(prose)
        write_private(
            report_path(self._home, case.id, ".json"), msgspec.json.encode(Draft(digest(facts), model, prose))
        )
