import os
import shutil
from http.server import BaseHTTPRequestHandler

import pytest
from helpers import LIVE_FROM, Command, loopback_server

from ringfence.cases.queries import run_cypher, run_query
from ringfence.core import locks
from ringfence.core.home import Home
from ringfence.engine.admission import Admission
from ringfence.engine.graph_writer import GraphWriter
from ringfence.engine.journal import Journal
from ringfence.engine.model import load_model, save_model, versions
from ringfence.graph.neo4j_server import neo4j_for, running_neo4j
from ringfence.graph.store import Store
from ringfence.server.client import Client
from ringfence.sources import simulator
from ringfence.training.fit import fit_model
from ringfence.training.history import History
from ringfence.training.recipe import Recipe

QUICK = Recipe(effort=0.15)
# Tests are too short for Java's optimising compiler to pay, and the two workers leave no core for further threads.
os.environ.setdefault("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=240m")
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that share a server go to one worker, in their order. The longest groups start first."""
    longest = ["running", "test_fault_rounds", "neo4j"]

    def group(item):
        return next((server for server in ("running", "neo4j") if server in item.fixturenames), item.path.stem)

    items.sort(key=lambda item: [*longest, group(item)].index(group(item)))
    for item in items:
        item.add_marker(pytest.mark.xdist_group(group(item)))


@pytest.fixture(scope="session")
def bank(tmp_path_factory):
    """A small simulated bank: `all` of it, and the same cut into `history` and `live`."""
    folder, simulated = tmp_path_factory.mktemp("bank"), simulator.simulate(seed=1, customers=400, days=50)
    simulator.write_folder(simulated, folder / "all")
    simulator.write_folder(simulated, folder / "history", until=LIVE_FROM)
    simulator.write_folder(simulated, folder / "live", since=LIVE_FROM)
    return folder


@pytest.fixture(scope="session")
def bank_rows(bank):
    return History(bank / "all").rows


@pytest.fixture(scope="session")
def trained(bank, tmp_path_factory, worker_id):
    """A home with only a model of the bank's history, which the first worker to ask trains for both."""
    base = tmp_path_factory.getbasetemp()
    home, cut = Home((base if worker_id == "master" else base.parent) / "trained"), LIVE_FROM * 1_000_000
    with locks.hold(home.folder("run") / "training.lock"):
        if not versions(home):
            save_model(home, fit_model(History(bank / "history").rows, cut, QUICK, print))
    return home


@pytest.fixture(scope="session")
def model(trained):
    return load_model(trained, "v1")


@pytest.fixture(scope="session")
def neo4j(tmp_path_factory):
    """One real server, which `graph` empties for each test."""
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("NEO4J_URI", raising=False)
        with neo4j_for(Home(tmp_path_factory.mktemp("neo4j"))) as lease:
            yield lease.address()


@pytest.fixture
def pager(monkeypatch):
    """A webhook's receiver. It answers with its `statuses` in turn, and then with 200."""

    class Pager(BaseHTTPRequestHandler):
        received, statuses = [], []

        def do_POST(self):
            Pager.received.append((dict(self.headers), self.rfile.read(int(self.headers["content-length"]))))
            self.send_response(Pager.statuses.pop(0) if Pager.statuses else 200)
            self.end_headers()

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with loopback_server(Pager) as Pager.url:
        yield Pager


class Graph:
    """A home's journal and its Neo4j, with no service."""

    def __init__(self, home, journal, store, address):
        self.home, self.journal, self.store, self.writer = home, journal, store, GraphWriter(journal, store)
        self.command = Command(home.path, NEO4J_URI=address.uri, NEO4J_PASSWORD=address.password)

    def journal_only(self, events):
        admission = Admission(self.journal, events)
        for event in events:
            admission.admit(event)
        self.journal.append(admission.entries)

    def add(self, events):
        self.journal_only(events)
        assert self.writer.catch_up(print).set_aside == 0

    def one(self, cypher):
        return next(iter(self.store.read(cypher)[0].values()))


@pytest.fixture
def graph(neo4j, tmp_path):
    with Store(neo4j) as store, Journal(home := Home(tmp_path / "home")) as journal:
        store.write("MATCH (n) DETACH DELETE n")
        yield Graph(home, journal, store, neo4j)


@pytest.fixture(scope="session")
def running(bank, tmp_path_factory, request):
    """A home that was imported and is served by the real command, with its own Neo4j."""
    command = Command(tmp_path_factory.mktemp("service") / "home")
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("NEO4J_URI", raising=False)
        with neo4j_for(Home(command.home)):  # so that it starts once
            command.imported = command.json("import", bank / "history")[0]
            shutil.copytree(request.getfixturevalue("trained").path / "models/v1", command.home / "models/v1")
            command("model", "promote", "v1")
            command.start()
    yield command
    command.stop()


@pytest.fixture
def client(running):
    with Client.for_home(running.home) as client:
        yield client


@pytest.fixture
def ask(running):
    """The rows of a library query, or of Cypher, on the running service's Neo4j."""
    with Store(running_neo4j(Home(running.home))) as store:
        yield lambda text, **given: (run_cypher if " " in text else run_query)(store, text, given).rows
