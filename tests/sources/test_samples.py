"""The commands that docs/files.md gives for the public samples."""

import json
import re

import pytest
from helpers import ROOT, shared
from typer.testing import CliRunner

from ringfence.server.commands.data import app
from ringfence.training.history import History
from ringfence.training.leaks import without_give_aways

COMMANDS = re.findall(r"`ringfence import (.+)` \| ([\d,]+) \| (\d+) \|", (ROOT / "docs" / "files.md").read_text())


def arguments(command):
    file, *options = command.split()
    return ["import", str(shared(f"formats/{file}")), *(option.replace("docs/", f"{ROOT}/docs/") for option in options)]


def test_every_sample_has_a_command():
    assert {path.name for path in shared("formats").iterdir()} - {"bloom"} == {row[0].split()[0] for row in COMMANDS}


@pytest.mark.parametrize(("command", "payments", "bad_rows"), COMMANDS)
def test_a_sample_is_read(command, payments, bad_rows, tmp_path):
    result = CliRunner().invoke(app, [*arguments(command), "--dry-run", "--json", "--home", str(tmp_path / "home")])
    summary = json.loads(result.stdout)
    assert (f"{summary['added']['payments']:,}", summary["rejected"]) == (payments, int(bad_rows))
    assert not (tmp_path / "home").exists()


@pytest.mark.long
@pytest.mark.parametrize(("command", "payments", "bad_rows"), COMMANDS)
def test_a_sample_reaches_the_graph(command, payments, bad_rows, graph):
    graph.command(*arguments(command), code=int(bad_rows != "0"))
    stored, set_aside = graph.one("RETURN [COUNT { (:Transaction) }, COUNT { (:SetAside) }]")
    assert (f"{stored:,}", set_aside) == (payments, 0)


def test_iso_20022_reaches_the_graph_with_its_outcome(graph):
    graph.command(*arguments("iso20022"))
    rows = graph.store.read("MATCH (t:Transaction) RETURN t.amount AS amount, t.status AS status ORDER BY amount")
    assert [tuple(row.values()) for row in rows] == [(112.72, None), (531.81, "settled"), (5000, None), (6543.14, None)]


def test_amlsims_alert_id_is_not_learned_from():
    history, said = History(shared("formats/amlsim_1k.csv.gz")), []
    assert history.attributes == {"alert_id"}
    assert without_give_aways(history.rows, 2**62, history.attributes, said.append) == set()
    assert len(said) == 1 and "alert_id" in said[0]
