"""The commands, on homes with a Neo4j of their own."""

import os

import pytest
from helpers import Command
from keeping import left_in_files, picture

from ringfence.core.home import Home
from ringfence.graph.neo4j_server import neo4j_for
from ringfence.graph.store import Store

pytestmark = pytest.mark.long
TRACES = ["customer-erin", "erins-account", "erins-phone", "Dialysis, as every week, for Erin Quill (ward 7)"]
PAYMENTS = f"""id,time,payer,payee,amount,customer,device,message
p1,2026-03-01T10:00:00Z,{TRACES[1]},bob,20,{TRACES[0]},{TRACES[2]},"{TRACES[3]}"
p2,2026-03-02T10:00:00Z,bob,{TRACES[1]},5,customer-bob,bobs-phone,
"""


def test_no_file_holds_an_erased_person(tmp_path, monkeypatch):
    monkeypatch.delenv("NEO4J_URI", raising=False)
    command, home = Command(tmp_path / "home"), Home(tmp_path / "home")
    (file := tmp_path / "payments.csv").write_text(PAYMENTS)
    with neo4j_for(home) as neo4j, Store(neo4j.address()) as store:
        command("import", file, "--map", "payer=payee", "--map", "payee=payer")
        assert command.json("import", "--undo", file)[0]["removed"] == 2
        assert command.json("import", file)[0]["added"] == {"payments": 2}
        store.write("MATCH (n:Account {accountNumber: 'bob'}) SET n.remark = 'known to us'")
        (backup,) = command.json("backup", tmp_path)
        assert "ringfence compact" in command("erase", TRACES[0]).stderr  # as this test is using Neo4j
        erased = picture(store)
    assert left_in_files(home.path / "neo4j", TRACES)

    command("compact")
    assert left_in_files(home.path, TRACES) == set()
    with neo4j_for(home) as neo4j, Store(neo4j.address()) as store:
        assert picture(store) == erased and "known to us" in str(erased)
        assert command.json("import", file)[0]["already_known"] == 2

    (restored,) = command.json("restore", backup["file"], "--replace")
    assert restored["events_erased_again"] == 2
    os.rename(restored["old_home"], tmp_path / "old")
    assert left_in_files(home.path, TRACES) == set()
    with neo4j_for(home) as neo4j, Store(neo4j.address()) as store:
        assert picture(store) == erased
