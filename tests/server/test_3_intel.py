import json
import socket
import subprocess
import sys

import pytest
from helpers import Command, bundle, payment, settled, stix_indicator, wait_until

from ringfence.core.errors import InvalidInput
from ringfence.core.home import Home
from ringfence.intel import taxii
from ringfence.proto import ringfence_pb2 as pb

COLLECTION = "91a7b528-80eb-42ed-a74d-c6fbd5a26116"


def threat(client, ip):
    return client.score(payment("trial", ip=ip), dry_run=True).components.threat


def test_a_report_changes_the_next_score_and_looks_back(running, client, ask):
    client.score_session(pb.Session(id="earlier", account="carol", ip="185.99.2.117"))
    assert client.score(payment("before", "carol", ip="185.99.2.117")).action == "allow"
    report = pb.IntelDocument(name="Wave 7", content=b"The Dridex trojan uses a C2 server at 185.99.2[.]117.")
    assert (client.add_intel(report).indicators, client.add_intel(report).indicators) == (1, 0)
    after = client.score(payment("after", "carol"))
    assert (
        after.action == "step_up"
        and "185.99.2.117 is listed under botnet controller in Wave 7" in after.reasons[1].text
    )
    assert after.reasons[0].code == "rule:strong_threat"
    assert {(edge.source, edge.type, edge.target) for edge in after.subgraph.edges} >= {
        ("Account:carol", "PERFORMS", "Transaction:after"),
        ("Account:carol", "USES", "IP:185.99.2.117"),
        ("Indicator:185.99.2.117", "MATCHES", "IP:185.99.2.117"),
        ("Report:Wave 7", "MENTIONS", "Indicator:185.99.2.117"),
    }
    assert client.explain("before").replayed_score == pytest.approx(client.explain("before").decision.score, abs=1e-3)
    settled(client)
    (match,) = (row for row in ask("threat_matches") if row["report"] == "Wave 7")
    assert (match["value"], round(match["threatRisk"])) == ("185.99.2.117", 60)
    risks = """MATCH (s:Session:Alert {sessionId: 'earlier'})-[:SESSION_OF]->(a), (s)-[:USES_IP]->(ip), (s)-->(:Case)
        RETURN [n IN [s, a, ip] | round(n.threatRisk)] AS risks"""
    assert ask(risks) == [{"risks": [60, 60, 60]}]
    client.add_intel(pb.IntelDocument(name="Wave 7", content=report.content, category="benign"))
    assert threat(client, "185.99.2.117") is None
    settled(client)
    assert ask(risks) == [{"risks": [None] * 3}]
    with pytest.raises(InvalidInput, match="tlp"):
        client.add_intel(pb.IntelDocument(content=b"x", tlp="purple"))


def test_the_brand_raises_a_warning_and_a_block_list(running, ask, tmp_path):
    running("intel", "brand", "Nord Bank", "https://www.nordbank.de/")
    (post := tmp_path / "post.txt").write_text(
        "Nord Bank: your card is locked. Log in at https://n0rdbank-id.top/x now"
    )
    (tmp_path / "empty.txt").touch()
    (receipt,) = running.json("intel", "add", tmp_path, code=1)
    assert receipt["warnings"] == ["names Nord Bank", "n0rdbank-id.top imitates nordbank.de"]
    assert ask("brand_warnings")[0]["warnings"] == receipt["warnings"]
    assert running("intel", "blocklist").stdout == "n0rdbank-id.top\n"
    (reading,) = running.json("intel", "extract", post)
    assert reading["intent"] == "phishing" and {"text", "type", "start", "end"} <= reading["entities"][0].keys()


@pytest.fixture
def server(tmp_path):
    collection = {
        "id": COLLECTION,
        "title": "Bad addresses",
        "can_read": True,
        "can_write": True,
        "objects": [],
        "manifest": [],
    }
    root = {
        "information": {
            "title": "Root",
            "versions": ["application/taxii+json;version=2.1"],
            "max_content_length": 10**6,
        }
    }
    root |= {"status": [], "collections": [collection | {"media_types": ["application/stix+json;version=2.1"]}]}
    (tmp_path / "data.json").write_text(
        json.dumps({"/discovery": {"title": "Test", "api_roots": ["/root/"]}, "root": root})
    )
    backend = {
        "module": "medallion.backends.memory_backend",
        "module_class": "MemoryBackend",
        "filename": str(tmp_path / "data.json"),
    }
    (tmp_path / "config.json").write_text(
        json.dumps({"backend": backend, "users": {"ana": "secret"}, "taxii": {"max_page_size": 2}})
    )
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [
        sys.executable,
        "-c",
        "from medallion.scripts.run import main; main()",
        "--port",
        str(port),
        tmp_path / "config.json",
    ]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL, stdout=subprocess.DEVNULL) as process:
        wait_until(lambda: socket.socket().connect_ex(("127.0.0.1", port)) == 0)
        yield f"http://127.0.0.1:{port}"
        process.terminate()


def test_taxii_pages_and_keeps_its_cursor(running, client, server):
    def publish(*objects):
        taxii.Collection(f"{server}/root/collections/{COLLECTION}/", user="ana", password="secret").add_objects(
            bundle(*objects)
        )

    publish(*(first := [stix_indicator(f"45.9.148.{n}") for n in range(5)]))
    wrong, right = (Command(running.home, RINGFENCE_TAXII_SECRET=secret) for secret in ("wrong", "secret"))
    assert "401" in wrong("intel", "poll", f"{server}/taxii2", "--user", "ana", code=1).stderr
    assert [page["indicators"] for page in right.json("intel", "poll", f"{server}/taxii2", "--user", "ana")] == [
        2,
        2,
        1,
    ]
    assert threat(client, "45.9.148.4") > 3
    publish(first[4] | {"revoked": True, "modified": stix_indicator("1.1.1.1")["modified"]})
    assert [page["indicators"] for page in running.json("intel", "poll")] == [1]
    assert threat(client, "45.9.148.4") is None and threat(client, "45.9.148.3") > 3
    with pytest.raises(InvalidInput, match="in the clear"):
        taxii.feed_at(Home(running.home), "http://taxii.invalid/taxii2/", "ana", "secret")
