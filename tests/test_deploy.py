"""What the files in deploy/ share with the code stays in step with it."""

import tomllib

import msgspec
import yaml
from helpers import ROOT

from ringfence.core.settings import SECTIONS
from ringfence.engine.cluster import _PRIVATE_SETTINGS
from ringfence.graph.neo4j_keeper import _SETTINGS
from ringfence.server.tls import Listen
from ringfence.sources.kafka import Kafka

DEPLOY = ROOT / "deploy"
MANIFEST = {
    (part["kind"], part["metadata"]["name"]): part for part in yaml.safe_load_all((DEPLOY / "kuberay.yaml").read_text())
}


def test_the_settings_are_valid():
    for text in ((DEPLOY / "settings.toml").read_text(), MANIFEST["ConfigMap", "ringfence"]["data"]["settings.toml"]):
        found = tomllib.loads(text)
        assert set(found) <= set(SECTIONS)
        assert msgspec.convert(found["listen"], Listen).key
        msgspec.convert(found.get("kafka", {}), Kafka)


def test_ray_and_neo4j_are_as_quiet_as_a_homes_own():
    guarding = {name: value for name, value in _PRIVATE_SETTINGS.items() if "USAGE" in name or "AUTH" in name}
    assert MANIFEST["ConfigMap", "ringfence-ray"]["data"].items() >= guarding.items()
    assert (
        f"ray=={MANIFEST['RayCluster', 'ringfence']['spec']['rayVersion']}\n" in (ROOT / "constraints.txt").read_text()
    )
    environment = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]["neo4j"]["environment"]
    for name, value in _SETTINGS.items():
        if any(word in name for word in ("report", "telemetry", "fleet", "csv", "blocklist", "checkpoint")):
            assert environment["NEO4J_" + name.replace("_", "__").replace(".", "_")] == value
