"""Invariant 7: the whole demo, in a network namespace that has only loopback, tries no outside address."""

import re
import subprocess

import pytest
from helpers import RINGFENCE, Command, isolated
from tracing import only_loopback

from ringfence.graph import neo4j_install
from ringfence.intel.text.adapter import SHIPPED
from ringfence.intel.text.exported import exported

SMALL = ["--customers", "250", "--effort", "0.1"]


@pytest.mark.long
def test_the_demo_shows_a_ring_and_calls_nobody(tmp_path):
    neo4j_install.jars()
    exported(SHIPPED)
    (real := tmp_path / "home").mkdir()
    (real / "precious").write_text("data")
    environment = Command(real, NEO4J_URI="bolt://127.0.0.1:1").environment
    with only_loopback(tmp_path) as traced:
        command = [*isolated(), *traced, RINGFENCE, "demo", "--exit", *SMALL]
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
    assert "model v1" in done.stderr
    assert all(text in done.stdout for text in ("Simulated results", "Ring R", "The earlier edges behind it"))
    assert all(text in done.stdout for text in ("Without them", "# Case C-R", "The console is at http://127.0.0.1:"))
    assert re.search("before-report .* allow(?s:.*)after-report: step_up(?s:.*)Report:Simulated", done.stdout)
    assert re.search("under-the-rule .* block(?s:.*)matches: .* policy default\n.*matches: .* policy p1", done.stdout)
    assert "Log-in L" in done.stdout and re.search(r"own staff:(?s:.*)\bW\d+", done.stdout)
    assert re.search("Monitoring finds:(?s:.*)payments in .* a cash withdrawal", done.stdout)
    assert (real / "precious").read_text() == "data"
