"""What the demo shows, once its service is up."""

import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

from ..cases.queries import run_query
from ..cases.replay import replay
from ..core.decision import Decision
from ..core.errors import RingfenceError
from ..core.events import DEFAULT_SOURCE, Event, Payment
from ..core.home import Home, write_private
from ..core.intake import Intake
from ..core.monitoring import Monitoring
from ..core.progress import say
from ..engine.journal import Journal
from ..fusion.policy import starter_text
from ..graph.neo4j_server import Neo4jAddress
from ..graph.store import Store
from ..proto import ringfence_pb2 as pb
from ..sources.folder import EventReader, Rejections
from .client import Client
from .printing import decision_line, print_explanation, print_second_opinions, print_table, replay_line
from .scoring import score_events
from .wire import event_message

_PATIENCE_SECONDS = 120
_TRICKLE_SECONDS = 0.6
_REPORT = (
    "A new wave of the Dridex banking trojan is targeting customers of German banks. "
    "The malware relays stolen sessions through a botnet controller at {ip}."
)


_RULE = """
[[rule]]
name = "large_first_payment"
action = "block"
reason = "a first payment to this payee, of 50,000 euros or more"
when = { currency = "EUR", amount = { at_least = 50000 }, paid_before = 0 }
"""


def show_tour(home: Home, neo4j: Neo4jAddress, live: Path) -> None:
    with Client.for_home(home.path) as client, Store(neo4j) as store:
        rejections = Rejections(say)
        events = list(EventReader(Intake.for_home(home), rejections).in_time_order([live]))
        decisions = {decision.id: decision for decision in score_events(client, events, rejections)}
        print("\nSimulated results.")
        for subject, name in (("transaction", "payments"), ("session", "log-ins"), ("staff_session", "staff sessions")):
            actions = Counter(decision.action for decision in decisions.values() if decision.subject == subject)
            print(f"{actions.total():,} {name}: {', '.join(f'{n:,} {action}' for action, n in actions.most_common())}")
        until = time.monotonic() + _PATIENCE_SECONDS
        while (status := client.status()).ring_lag_events:
            if time.monotonic() > until:
                raise RingfenceError(f"The ring search did not finish. {' '.join(status.problems)}")
            time.sleep(0.2)
        _show_ring(client, store, decisions)
        print("\nThe riskiest log-in:")
        riskiest = max((d for d in decisions.values() if d.subject == "session"), key=lambda decision: decision.score)
        print_explanation(client.explain(riskiest.id))
        print("\nAlerts on the bank's own staff:")
        print_table(run_query(store, "staff_alerts", {"limit": 5}).rows)
        _show_findings(home, max(event.time for _, event in events if isinstance(event, Payment)))
        _show_report(client, [event for _, event in events], decisions)
        _show_policy(home, client, riskiest.id)


def trickle(home: Home, folder: Path) -> None:
    """One event at a time, for the console to show. It ends with the service."""
    with suppress(RingfenceError, OSError), Client.for_home(home.path) as client:
        for _, event in EventReader(Intake.for_home(home), Rejections(say)).in_time_order([folder]):
            client.score_events([event_message(event)])
            time.sleep(_TRICKLE_SECONDS)


def _show_ring(client: Client, store: Store, decisions: dict[str, Decision]) -> None:
    rings = [ring for ring in run_query(store, "rings", {}).rows if ring["verdict"] is None]
    timelines = {ring["ring"]: run_query(store, "ring_timeline", {"ring": ring["ring"]}).rows for ring in rings}
    scored = {id: [decisions[row["id"]] for row in rows if row["id"] in decisions] for id, rows in timelines.items()}
    if not any(scored.values()):
        raise RingfenceError("No ring was found in the live traffic. Try another --seed")
    id = max(scored, key=lambda id: len(scored[id]))
    print("\nRings, by the money still inside:")
    print_table(rings[:5])
    print(f"\nRing {id}:")
    print_table(run_query(store, "ring_members", {"ring": id}).rows)
    print()
    print_explanation(explanation := client.explain(max(scored[id], key=lambda decision: decision.score).id))
    print_second_opinions(explanation)
    print(f"\nIts case report begins:\n\n{client.report(f'C-{id}').markdown.partition('## The ring')[0]}", end="")


def _show_findings(home: Home, latest: int) -> None:
    until = time.monotonic() + _PATIENCE_SECONDS
    while (monitoring := Monitoring.load(home)).latest.get("payment", 0) < latest and time.monotonic() < until:
        time.sleep(0.2)
    print("\nCard skimming, which the model has never seen, began two days ago. Nobody reported it. Monitoring finds:")
    for text in [finding.text for finding in monitoring.active] or [monitoring.problem or "nothing"]:
        print(f"  {text}")


def _show_report(client: Client, events: list[Event], decisions: dict[str, Decision]) -> None:
    online = [event for event in events if isinstance(event, Payment) and event.ip and event.merchant]
    uses = Counter(payment.ip for payment in online)
    usual = min(online, key=lambda payment: (uses[payment.ip], decisions[payment.id].score))

    def pay(id: str) -> Decision:
        fields = {name: getattr(usual, name) for name in ("payer", "merchant", "device", "ip", "channel", "currency")}
        return client.score(pb.Payment(id=id, amount="20.00", **fields))

    print(f"\nA customer pays from home:\n{decision_line(pay('before-report'))}")
    print(f"\nThen a report comes in:\n  {(report := _REPORT.format(ip=usual.ip))}")
    client.add_intel(pb.IntelDocument(name="Simulated report", content=report.encode(), source="demo"))
    print("\nAnd the same customer pays again:")
    print_explanation(client.explain(pay("after-report").id))


def _show_policy(home: Home, client: Client, earlier_id: str) -> None:
    print(f"\nA rule is added to {home.policy}, with no restart:{_RULE}")
    write_private(home.policy, (policy := starter_text() + _RULE).encode())
    client.call(client.admin.Adopt, pb.AdoptRequest(text=policy, author="demo"), None)
    large = pb.Payment(id="under-the-rule", payer="A1", payee="A2", amount="60000", currency="EUR")
    print(decision_line(client.score(large)))
    print("\nEach decision replays, under the policy of its own moment:")
    with Journal(home) as journal:
        for result in replay(home, journal, (journal.decided(DEFAULT_SOURCE, id)[2] for id in (earlier_id, large.id))):
            print(replay_line(result.stored, result.replayed, result.differences))
