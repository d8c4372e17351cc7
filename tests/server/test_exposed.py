"""A service as a bank exposes it: on another address, with mutual TLS, rate limits and Kafka. Its Neo4j is away."""

import json
import re
import socket
from pathlib import Path

import grpc
import psutil
import pytest
import requests
from certificates import issue
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection_pb2, reflection_pb2_grpc
from helpers import Command, descendant, payment, wait_until
from kafka_broker import PASSWORD, Broker

from ringfence.core.errors import Forbidden, Overloaded, Unavailable
from ringfence.core.events import Label, Payment, Session
from ringfence.core.home import Home
from ringfence.engine.journal import Journal
from ringfence.graph.neo4j_server import Neo4jAddress
from ringfence.proto import ringfence_pb2 as pb
from ringfence.server.client import Client
from ringfence.server.keys import ROLES, Keys

CARD, NEO4J_PASSWORD = "5555555555554444", "an-absent-graph's-password"
TOPICS = ["payments", "sessions", "labels", "ringfence.decisions", "ringfence.alerts", "ringfence.dead-letters"]
SETTINGS = """
[listen]
address = "127.0.0.2"
certificate = "server.pem"
key = "server.key"
client_ca = "bank.pem"
[limits.keys]
slow = 0.01
[kafka]
brokers = "{}"
consume = {{ payments = "payments", sessions = "sessions", labels = "labels" }}
client.security.protocol = "sasl_ssl"
client.ssl.ca.location = "{}"
client.sasl = {{ mechanism = "PLAIN", username = "bank" }}
secret_files."sasl.password" = "secrets/kafka"
"""
# Whatever is not here is for admins alone.
SWITCH_CALLS = {"Score", "ScoreBatch", "ScoreSession", "ScoreStaffSession", "Ingest"}
INVESTIGATOR_CALLS = {"Explain", "Inspect", "ReadText", "GetReport", "Judge", "AddIntel"}
ANYBODYS_CALLS = {"GetStatus", "GetLoad", "ServerReflectionInfo"}
OPEN_ROUTES = r"/v1/openapi\.json|/login|/logout|/style\.css|/logo\.svg|/favicon\.ico"
# NiceGUI's scripts and fonts, and its socket, which serves only pages that were opened with a log-in.
FRAMEWORK_ROUTES = r"/_nicegui/[\d.]+/.*|/_nicegui_ws"


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    yield (broker := Broker(tmp_path_factory.mktemp("kafka")))
    broker.stop()


@pytest.fixture(scope="module")
def exposed(broker, tmp_path_factory):
    home = Home(tmp_path_factory.mktemp("exposed") / "home")
    home.secret("kafka", lambda: f"{PASSWORD}\n")
    bank = issue(home.path, "bank")
    for name, authority in (("server", bank), ("switch", bank), ("stranger", None)):
        issue(home.path, name, authority)
    home.settings.write_text(SETTINGS.format(broker.address, broker.authority))
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        uri = f"bolt://127.0.0.1:{refusing.getsockname()[1]}"
        command = Command(home.path, NEO4J_URI=uri, NEO4J_PASSWORD=NEO4J_PASSWORD)
        command.keys = {role: Keys(home).create(role, role) for role in ROLES}
        try:
            status = command.start()
            command.address, command.url = status["grpc_address"], status["console_url"]
            yield command
        finally:
            command.stop()


def credentials(exposed, name="switch"):
    files = ["bank.pem", *([f"{name}.key", f"{name}.pem"] if name else [])]
    return grpc.ssl_channel_credentials(*((exposed.home / file).read_bytes() for file in files))


def http(exposed, key=None, name="switch"):
    session = requests.Session()
    session.trust_env, session.verify = False, str(exposed.home / "bank.pem")
    session.cert = name and (exposed.home / f"{name}.pem", exposed.home / f"{name}.key")
    session.headers.update({"authorization": f"Bearer {key}"} if key else {})
    return session


@pytest.fixture
def switch(exposed):
    with Client(exposed.address, exposed.keys["switch"], credentials(exposed)) as client:
        yield client


@pytest.fixture
def channel(exposed):
    with grpc.secure_channel(exposed.address, credentials(exposed)) as channel:
        yield channel


def log_of(exposed):
    return [json.loads(line) for line in exposed.home.with_suffix(".log").read_text().splitlines()]


def kafka_warnings(client):
    return [warning for warning in client.status().warnings if "Kafka" in warning]


def as_message(id, **fields):
    return json.dumps({"id": id, "payer": "ann", "payee": "bob", "amount": 10.5, "currency": "EUR"} | fields)


def test_only_a_holder_of_the_banks_certificate_gets_in(exposed, switch):
    key = exposed.keys["switch"]
    assert exposed.address.startswith("127.0.0.2:") and exposed.url.startswith("https://127.0.0.2:")
    assert not switch.score(payment("over-tls")).degraded
    assert http(exposed, key).post(f"{exposed.url}/v1/score", as_message("over-https")).json()["id"] == "over-https"
    for refused in (None, credentials(exposed, None), credentials(exposed, "stranger")):
        with Client(exposed.address, key, refused) as client, pytest.raises(Unavailable):
            client.status(timeout_s=5)
    for url, name in ((exposed.url.replace("https", "http"), None), (exposed.url, None), (exposed.url, "stranger")):
        with pytest.raises(requests.ConnectionError):
            http(exposed, key, name).get(f"{url}/v1/status")
    for address in (exposed.address, exposed.url):
        with socket.create_server(("127.0.0.3", int(address.rpartition(":")[2]))):
            pass  # the service has its port on no address but the one it was given
    log_in = http(exposed).post(f"{exposed.url}/login", {"key": exposed.keys["admin"]}, allow_redirects=False)
    assert "Secure" in log_in.headers["set-cookie"]


def test_every_call_with_each_role_and_with_none(exposed, channel):
    def metadata(key):
        return [("authorization", f"Bearer {key}")] if key else []

    def outcome(path, key):
        try:
            list(channel.stream_stream(path)(iter([b""]), metadata=metadata(key), timeout=120))
        except grpc.RpcError as error:
            return error.code().name

    reflect = reflection_pb2_grpc.ServerReflectionStub(channel).ServerReflectionInfo
    asked = iter([reflection_pb2.ServerReflectionRequest(list_services="")])
    names = {
        service.name
        for service in next(reflect(asked, metadata=metadata(exposed.keys["switch"]))).list_services_response.service
    }
    assert names > {service.full_name for service in pb.DESCRIPTOR.services_by_name.values()}
    assert health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest()).status == 1
    for name in names - {"grpc.health.v1.Health"}:
        for method in pb.DESCRIPTOR.pool.FindServiceByName(name).methods:
            path = f"/{name}/{method.name}"
            assert outcome(path, None) == outcome(path, "rf_guess") == "UNAUTHENTICATED", path
            outcomes = {role: outcome(path, key) for role, key in exposed.keys.items()}
            expected = {"admin"}
            expected |= {"switch"} if method.name in SWITCH_CALLS | ANYBODYS_CALLS else set()
            expected |= {"investigator"} if method.name in INVESTIGATOR_CALLS | ANYBODYS_CALLS else set()
            assert {role for role, code in outcomes.items() if code != "PERMISSION_DENIED"} == expected, path
            assert not {"INTERNAL", "UNKNOWN", "UNIMPLEMENTED"} & set(outcomes.values()), path


def routes_of(app):
    from fastapi.routing import iter_route_contexts

    for route in iter_route_contexts(app.routes):
        if route.path == "" and getattr(route, "routes", None):  # the console is mounted at the root
            yield from routes_of(route.app)
        else:
            yield from ((method, route.path) for method in (getattr(route, "methods", None) or {"GET"}) - {"HEAD"})


def test_every_route_with_each_role_and_with_none(exposed, tmp_path):
    from ringfence.server.web.app import build_app

    routes = set(routes_of(build_app(Home(tmp_path), Neo4jAddress(exposed.environment["NEO4J_URI"], "", ""))))
    assert {("POST", "/v1/score"), ("GET", "/queue"), ("GET", "/report")} < routes
    sessions = {role: http(exposed, key) for role, key in (exposed.keys | {None: None, "guess": "rf_guess"}).items()}
    for role, session in sessions.items():
        session.post(f"{exposed.url}/login", {"key": exposed.keys.get(role, role)}, allow_redirects=False)
    for method, path in sorted(routes):
        if re.fullmatch(f"{OPEN_ROUTES}|{FRAMEWORK_ROUTES}", path):
            continue
        url = exposed.url + re.sub(r"{.*?}", "x", path) + "?id=x"
        statuses = {
            role: session.request(method, url, data="{}", allow_redirects=False).status_code
            for role, session in sessions.items()
        }
        roles = {"switch"} if path.startswith("/v1/score") else {"investigator"}
        roles = {"admin", *(ROLES if path in ("/v1/status", "/v1/metrics") else roles)}
        assert {role for role, status in statuses.items() if status not in (303, 401, 403)} == roles, path
        assert statuses[None] == statuses["guess"] == (401 if path.startswith("/v1/") else 303), path
        assert 500 not in statuses.values(), path


def test_a_key_is_rotated_with_an_overlap_and_revoked_at_once(exposed, switch):
    keys = Keys(Home(exposed.home))
    old = switch.with_key(keys.create("rotated", "switch"))
    new = switch.with_key(exposed("keys", "rotate", "rotated", "--overlap", "1h").stdout.strip())
    assert old.status().ready and new.status().ready
    assert [key.expires is None for key in keys.all() if key.name == "rotated"] == [False, True]
    newest = switch.with_key(keys.rotate("rotated", 0))
    assert newest.status().ready
    for ended in (old, new):
        with pytest.raises(Forbidden):
            ended.status()
    keys.revoke("rotated")
    with pytest.raises(Forbidden):
        newest.status()


def test_a_key_over_its_rate_is_refused_and_no_other(exposed, switch):
    key = Keys(Home(exposed.home)).create("slow", "switch")
    switch.with_key(key).status()
    with pytest.raises(Overloaded, match="calls a second"):
        switch.with_key(key).score(payment("too-soon"))
    http(exposed, key).get(f"{exposed.url}/v1/status")
    refused = http(exposed, key).get(f"{exposed.url}/v1/status")
    assert (refused.status_code, refused.headers["retry-after"]) == (429, "1")
    assert switch.status().ready


def test_a_failed_request_is_logged_under_its_id_and_a_good_one_is_not(exposed, channel):
    def id_of_failure(given):
        metadata = [("authorization", f"Bearer {exposed.keys['switch']}"), ("x-request-id", given)]
        request = pb.ScoreRequest(payment=payment("bad", "private-payer", amount="private-amount"))
        with pytest.raises(grpc.RpcError) as failure:
            channel.unary_unary("/ringfence.v1.Ringfence/Score")(request.SerializeToString(), metadata=metadata)
        return dict(failure.value.trailing_metadata())["x-request-id"]

    def logged(id):
        return {
            (line["process"], line["method"], line["code"]) for line in log_of(exposed) if line.get("request_id") == id
        }

    assert id_of_failure("grpc-1") == "grpc-1"
    assert logged("grpc-1") == {("serve", "Score", "INVALID_ARGUMENT")}
    assert all(re.fullmatch("[0-9a-f]{16}", id_of_failure(odd)) for odd in (CARD, "two words", "x" * 65))
    for id, amount in (("rest-good", "1"), ("rest-bad", "private-amount")):
        session, body = http(exposed, exposed.keys["switch"]), as_message(id, amount=amount)
        assert session.post(f"{exposed.url}/v1/score", body, headers={"x-request-id": id}).headers["x-request-id"] == id
    wait_until(lambda: logged("rest-bad") == {("serve", "Score", "INVALID_ARGUMENT"), ("WebHost", "/v1/score", "400")})
    assert logged("rest-good") == set()
    assert "private-" not in str(log_of(exposed))


def test_a_broker_that_is_away_is_a_warning_until_it_comes(exposed, switch, broker):
    assert "no broker answers" in wait_until(lambda: kafka_warnings(switch))[0]
    assert not switch.score(payment("while-away")).degraded
    broker.start(*TOPICS)
    broker.read("ringfence.decisions", lambda messages: b"while-away" in [message.key() for message in messages])
    wait_until(lambda: not kafka_warnings(switch))


def test_topics_are_scored_and_bad_messages_set_aside(exposed, broker):
    exposed("list", "block", "account", "crook")
    bad = [as_message("k-bad", amount="NaN", card=CARD), as_message("k-good", amount=11), f'{{"card": "{CARD}', None]
    broker.send("payments", [as_message("k-good"), as_message("k-blocked", payee="crook"), *bad], partition=0)
    broker.send("payments", [as_message("k-good")], partition=0)  # its sender's retry, with a later timestamp
    broker.send("sessions", ['{"id": "k-session", "account": "ann"}'])
    broker.send("labels", ['{"subject": "transaction", "id": "k-good", "fraud": true}'])
    with Journal(Home(exposed.home)) as journal:
        wait_until(lambda: broker.committed(f"ringfence-{journal.id}", "payments") == 7)
        wait_until(lambda: journal.all_of(Label) and journal.all_of(Session))
        assert [label.id for label in journal.all_of(Label).values()] == ["k-good"]
    letters = [
        message.value() for message in broker.read("ringfence.dead-letters", lambda messages: len(messages) >= 4)
    ]
    assert len(letters) == 4
    assert not any(CARD.encode() in letter for letter in letters)
    codes = {letter["offset"]: letter["code"] for letter in map(json.loads, letters)}
    assert codes == dict.fromkeys([2, 4, 5], "INVALID_ARGUMENT") | {3: "ALREADY_EXISTS"}
    broker.read("ringfence.decisions", lambda messages: {b"k-good", b"k-session"} < {m.key() for m in messages})
    alerts = broker.read("ringfence.alerts", lambda messages: b"k-blocked" in [message.key() for message in messages])
    assert {json.loads(alert.value())["action"] for alert in alerts if alert.key() == b"k-blocked"} == {"block"}


def test_a_consumer_killed_in_mid_stream_loses_and_duplicates_nothing(exposed, switch, broker):
    ids, bridge = [f"stream-{n}" for n in range(4000)], descendant(exposed, "KafkaBridge")
    assert sum("rdk:main" in Path(f"/proc/{thread.id}/comm").read_text() for thread in bridge.threads()) == 4  # clients
    before = switch.status().journal_events
    bridge.suspend()  # so that all are waiting, whoever is the quicker
    broker.send("payments", [as_message(id, payer=f"from-{id}", payee=f"to-{id}") for id in ids])
    bridge.resume()
    wait_until(lambda: switch.status().journal_events > before)
    bridge.kill()
    assert switch.status().journal_events < before + len(ids)
    wanted = {id.encode() for id in ids}
    decisions = broker.read("ringfence.decisions", lambda messages: wanted <= {m.key() for m in messages})
    assert len({(m.key(), m.value()) for m in decisions if m.key() in wanted}) == len(ids)
    with Journal(Home(exposed.home)) as journal:
        wait_until(lambda: broker.committed(f"ringfence-{journal.id}", "payments") == 7 + len(ids))
        assert sorted(e.id for e in journal.all_of(Payment).values() if e.id.startswith("stream-")) == sorted(ids)


def test_no_secret_is_in_a_log_or_a_process_list(exposed):
    server = psutil.Process(exposed.server.pid)
    ray = descendant(exposed, "gcs_server").environ()
    secrets = [
        ray["RAY_AUTH_TOKEN"],
        PASSWORD,
        NEO4J_PASSWORD,
        CARD,
        Keys(Home(exposed.home)).own(),
        *exposed.keys.values(),
    ]
    logs = [exposed.home.with_suffix(".log"), *filter(Path.is_file, Path(ray["HOME"]).glob("session_latest/logs/**/*"))]
    texts = [
        " ".join(process.cmdline()) for process in (server, *server.children(True)) if process.status() != "zombie"
    ]
    texts += [path.read_text(errors="replace") for path in logs]
    assert len(logs) > 5 and [secret for secret in secrets if any(secret in text for text in texts)] == []
    assert {line["process"] for line in log_of(exposed)} >= {"serve", "WebHost", "KafkaBridge"}
