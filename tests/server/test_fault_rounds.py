"""A short run of the faults benchmark: those of its rounds that no other test has."""

import json
import subprocess
import sys

from helpers import ROOT, isolated

from ringfence.graph import neo4j_install

ROUNDS = ["same_id_at_once", "poison_state", "poison_scoring", "fill_disk"]


def test_no_answer_is_lost_duplicated_or_changed_by_faults(bank):
    isolated()
    neo4j_install.jars()
    options = "--untrained", bank / "all/transactions.parquet", "--only", ",".join(ROUNDS)
    done = subprocess.run([sys.executable, ROOT / "benchmarks/faults.py", *options], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-5000:]
    assert done.stderr.count("It is being replaced") <= 8, "a fatal event takes three deaths to find"
    figures = json.loads(done.stdout)
    assert [figures[key] for key in ("rounds", "lost", "duplicated", "diverged")] == [len(ROUNDS), 0, 0, 0]
    assert figures["answers"] > figures["degraded"] > 0 and figures["retries"] > 0
