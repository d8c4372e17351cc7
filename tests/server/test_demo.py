"""Invariant 7: the whole demo, in a network namespace that has only loopback, tries no outside address."""

import re
import shutil
import subprocess

import pytest
from helpers import RINGFENCE, Command, isolated

from ringfence.graph import neo4j_install
from ringfence.intel.text.adapter import SHIPPED
from ringfence.intel.text.exported import exported

SMALL = ["--customers", "250", "--effort", "0.1"]


@pytest.mark.long
def test_the_demo_shows_a_ring_and_calls_nobody(tmp_path):
    if not shutil.which("strace"):
        pytest.skip("needs strace")
    neo4j_install.jars()
    exported(SHIPPED)
    (real := tmp_path / "home").mkdir()
    (real / "precious").write_text("data")
    traced = ["strace", "-f", "-qq", "--seccomp-bpf", "-e", "trace=connect,bind,sendto,sendmmsg", "-e", "signal=none"]
    command = [*isolated(), *traced, "-o", tmp_path / "calls", RINGFENCE, "demo", "--exit", *SMALL]
    done = subprocess.run(
        command, env=Command(real, NEO4J_URI="bolt://127.0.0.1:1").environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert "model v1" in done.stderr
    assert all(text in done.stdout for text in ("Simulated results", "Ring R", "The earlier edges behind it"))
    assert all(text in done.stdout for text in ("Without them", "# Case C-R", "The console is at http://127.0.0.1:"))
    assert re.search("before-report .* allow(?s:.*)after-report: step_up(?s:.*)Report:Simulated", done.stdout)
    assert re.search("under-the-rule .* block(?s:.*)matches: .* policy default\n.*matches: .* policy p1", done.stdout)
    assert "Log-in L" in done.stdout and re.search(r"own staff:(?s:.*)\bW\d+", done.stdout)
    assert re.search("Monitoring finds:(?s:.*)payments in .* a cash withdrawal", done.stdout)
    assert (real / "precious").read_text() == "data"
    calls = (tmp_path / "calls").read_text().splitlines()
    addresses = {
        (line.split()[1][:4], found)
        for line in calls
        for found in re.findall(r'inet_\w+\((?:AF_INET6, )?"(.+?)"', line)
    }
    assert {address for call, address in addresses if call != "bind"} <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}
    assert addresses and not [line for line in calls if "htons(53)" in line]
