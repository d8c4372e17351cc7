"""Small builders for events, and a way to run the real command."""

import json
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
import uuid
from contextlib import contextmanager
from http.server import HTTPServer
from pathlib import Path

import numpy as np
import psutil
import pytest

from ringfence.core.biometrics import derive
from ringfence.core.clock import DAY, HOUR, now, to_datetime
from ringfence.core.events import Indicator, Label, Link, Outcome, Payment, Session, StaffSession
from ringfence.core.rows import to_rows
from ringfence.engine.answers import Answerer
from ringfence.engine.engine import Engine
from ringfence.engine.model import Model
from ringfence.engine.policies import checked_policy
from ringfence.fusion.lists import Lists
from ringfence.fusion.referee import Referee
from ringfence.proto import ringfence_pb2 as pb
from ringfence.sources.simulator import USUAL_END

START = 1_700_000_000_000_000
LIVE_FROM = USUAL_END - 5 * 86_400
ROOT = Path(__file__).parents[1]
RINGFENCE = str(Path(sys.executable).with_name("ringfence"))


def shared(path):
    if not (found := ROOT.parent / "shared" / "data" / path).exists():
        pytest.skip(f"needs the outside data ../shared/data/{path}")
    return found


def isolated():
    """The start of a command that runs in a network namespace with only loopback."""
    prefix = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    if not all(map(shutil.which, ("unshare", "ip"))) or subprocess.run([*prefix, "true"]).returncode:
        pytest.skip("needs ip and network namespaces")
    return prefix


def at(hours):
    return START + round(hours * HOUR)


def pay(payer, payee, amount, hours, id=None, **fields):
    id = id or f"{payer}>{payee or fields.get('merchant')}@{hours}"
    return Payment(id=id, time=at(hours), payer=payer, payee=payee, amount_minor=round(amount * 100), **fields)


def link(account, kind, value, hours=0):
    return Link(time=at(hours), account=account, kind=kind, value=value)


def label(id, hours, fraud=True, subject="transaction", **fields):
    return Label(time=at(hours), subject=subject, id=id, fraud=fraud, **fields)


def log_in(account, hours, id=None, **fields):
    return Session(id=id or f"{account}@{hours}", time=at(hours), account=account, **fields)


def typing(person, random):
    """Raw timings, which stay near this person's own."""
    own = np.random.default_rng(person).normal([[4.5], [5.3]], [[0.3], [0.45]], (2, 9))
    holds, gaps = np.exp(own + random.normal(0, 0.12, own.shape)).tolist()
    return {"key_holds_ms": holds, "key_gaps_ms": gaps[1:]}


def shift(employee, hours, **fields):
    return StaffSession(id=f"{employee}@{hours}", time=at(hours), employee=employee, **fields)


def indicator(value, hours=0, kind="ip", **fields):
    usual = {"id": f"feed:{value}", "source": "feed", "confidence": 100, "category": "malware", "severity": 1.0}
    return Indicator(time=at(hours), kind=kind, value=value, report="report:1", title="A report", **usual | fields)


def mixed_events(seed):
    """Every kind of event that a scorer reads."""
    random, events = np.random.default_rng(seed), random_events(seed, 300)
    for hours in random.uniform(0, 960, 90).tolist():
        person, place = (
            random.integers(4),
            {"latitude": random.uniform(40, 60), "longitude": 10.0, "ip": f"8.8.8.{random.integers(9)}"},
        )
        events.append(
            log_in(
                f"a{person}", hours, device=f"d{random.integers(5)}", biometrics=derive(typing(person, random)), **place
            )
        )
        events.append(pay(f"a{person}", f"a{random.integers(24)}", 20, hours + 0.1))
        accounts = sorted({f"a{n}" for n in random.integers(200, size=6)})
        events.append(
            shift(
                f"e{person}",
                hours,
                megabytes=random.uniform(1, 90),
                accounts=accounts,
                systems=[f"s{random.integers(9)}"],
            )
        )
        if random.random() < 0.2:
            events.append(label(events[-3].id, hours + random.uniform(-5, 90), subject="session"))
            events.append(label(events[-2].id, hours + random.uniform(-5, 90), subject="staff_session"))
            events.append(indicator(place["ip"], hours, revoked=bool(random.random() < 0.3)))
    return sorted(events, key=lambda event: event.time)


def random_events(seed, count=160, accounts=24, days=40):
    """Small enough that no cap on the work per event is reached."""
    random, events, payments = np.random.default_rng(seed), [], []
    for number, hours in enumerate(np.sort(random.uniform(0, days * DAY / HOUR, count)).tolist()):
        payer, payee = (f"a{n}" for n in random.choice(accounts, 2, replace=False))
        kind = random.random()
        if kind < 0.75 or not payments:
            device = f"d{random.integers(accounts)}" if random.random() < 0.2 else None
            payments.append(pay(payer, payee, int(random.integers(1, 500)), hours, f"p{number}", device=device))
            events.append(payments[-1])
        elif kind < 0.85:
            events.append(link(payer, "card", f"c{random.integers(accounts)}", hours))
        elif kind < 0.9:
            events.append(Outcome(time=at(hours), id=payments[random.integers(len(payments))].id, status="declined"))
        elif kind < 0.97:
            fraud_type = "scam" if random.random() < 0.5 else None
            judged = payments[random.integers(len(payments))].id
            events.append(label(judged, hours, bool(random.random() < 0.8), fraud_type=fraud_type))
        else:
            events.append(label(payer, hours, bool(random.random() < 0.7), "account"))
    return events


def rows_of(events):
    return to_rows(enumerate(events, 1))


def engine_with(events, model=None):
    engine = Engine(model or Model())
    engine.apply(rows_of(events))
    return engine


def all_payments(engine):
    return np.arange(engine.index.payment_count, dtype=np.int32)


def judged(events, model=None, policy=""):
    """The decision on the last event, with no journal."""
    engine, referee = engine_with(events, model), Referee(checked_policy(f"format = 1\n{policy}"), Lists())
    (scores,) = engine.judge(rows := rows_of(events[-1:])).values()
    answerer, prospect = Answerer(engine, referee.policy), referee.prospect(events[-1])
    grades = answerer.grade(scores, rows["channel"][:1], np.frombuffer(prospect.fits, bool)[None])
    (answer,) = answerer.answers(scores, np.ones(1, bool), grades)
    referee.decide(answer.decision, events[-1], prospect, answer.matched)
    return answer.decision


def stix(kind, name, **fields):
    stamp = to_datetime(now()).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    usual = {"type": kind, "spec_version": "2.1", "id": f"{kind}--{uuid.uuid4()}", "created": stamp, "modified": stamp}
    return usual | {"relationship_type" if kind == "relationship" else "name": name} | fields


def stix_indicator(ip, **fields):
    usual = {"pattern": f"[ipv4-addr:value = '{ip}']", "pattern_type": "stix", "valid_from": "2020-01-01T00:00:00Z"}
    return stix("indicator", "Bad", **usual | fields)


def bundle(*objects):
    return json.dumps({"type": "bundle", "objects": objects})


def last_signals(events):
    engine = engine_with(events)
    return dict(
        zip(engine.payments.columns, engine.payments.measure(all_payments(engine)[-1:])[0].tolist(), strict=True)
    )


def wait_until(condition, seconds=60):
    until = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < until, f"still false after {seconds} s"
        time.sleep(0.05)
    return result


@contextmanager
def loopback_server(handler):
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


class Command:
    """`ringfence`, on one home."""

    def __init__(self, home, **environment):
        self.home, self.server = home, None
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(("NEO4J_", "PYTEST_"))}
        self.environment = inherited | {"RINGFENCE_HOME": str(home)} | environment

    def __call__(self, *arguments, code=0, typed=None):
        command = [RINGFENCE, *map(str, arguments)]
        done = subprocess.run(
            command, env=self.environment, input=typed, capture_output=True, text=True, cwd=self.home.parent
        )
        assert done.returncode == code, done.stderr
        assert "Traceback" not in done.stderr, done.stderr
        return done

    def json(self, *arguments, code=0):
        return [json.loads(line) for line in self(*arguments, "--json", code=code).stdout.splitlines()]

    def start(self):
        with self.home.with_suffix(".log").open("a") as log:
            command = [RINGFENCE, "serve", "--port", "0", "--http-port", "0"]
            self.server = subprocess.Popen(command, env=self.environment, stderr=log, process_group=0)
        return self.json("status", "--wait", 180)[0]

    def stop(self):
        """As Ctrl-C does it: to the whole process group."""
        if self.server and self.server.poll() is None:
            os.killpg(self.server.pid, signal.SIGINT)
            assert self.server.wait(90) == 0


def payment(id, payer="alice", payee="bob", amount="25.00", **fields):
    return pb.Payment(id=id, payer=payer, payee=payee, amount=amount, currency="EUR", **fields)


def settled(client):
    """Until Neo4j and the ring search have seen every event."""
    wait_until(lambda: (status := client.status()).graph_lag_events == status.ring_lag_events == 0, 120)


def alive(processes):
    return [process for process in processes if process.is_running() and process.status() != psutil.STATUS_ZOMBIE]


def descendant(command, title):
    """A process that this test's own server started."""
    found = psutil.Process(command.server.pid).children(recursive=True)
    return max(
        (p for p in found if p.status() != "zombie" and title in " ".join(p.cmdline())), key=psutil.Process.create_time
    )
