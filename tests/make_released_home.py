"""Makes the small simulated home that every later release must open: python tests/make_released_home.py

It is a backup with its snapshots, in tests/custody/released/. Its keys are made for it, and guard nothing.
"""

import json
import os
import tempfile
import zipfile
from pathlib import Path

from helpers import Command, bundle, settled, stix_indicator

from ringfence import __version__
from ringfence.cases.queue import add_note, assign
from ringfence.core.home import Home
from ringfence.engine.host import EngineHost
from ringfence.engine.journal import Journal
from ringfence.engine.model import save_model
from ringfence.graph.neo4j_server import neo4j_for
from ringfence.graph.store import Store
from ringfence.server.backups import back_up
from ringfence.server.client import Client
from ringfence.sources import simulator
from ringfence.training.fit import fit_model
from ringfence.training.history import History
from ringfence.training.recipe import Recipe

ARCHIVE = Path(__file__).parent / "custody" / "released" / f"home-{__version__}.zip"
END, DAY = simulator.USUAL_END, 86_400
_UNHELD = """MATCH (customer:Customer)-[:HAS_ACCOUNT]->(account)-[:PERFORMS]->()
WHERE NOT EXISTS { (account)--{0,1}()-->(:Case) } RETURN min(customer.customerId) AS id"""


def save_snapshot(home):
    """From before the first decision, so that a replay starts from it. The service saves none of so few events."""
    with Journal(home) as journal:
        host, position = EngineHost(home, journal.epoch()), journal.decisions(0, 1)[0].seq - 1
    host.catch_up(position)
    host.snapshots.save(position, {"engine": host.engine})


def make(folder):
    """The model learns from the whole bank, and the home keeps only its last days, to stay small."""
    bank = simulator.simulate(seed=7, customers=simulator.FEWEST_CUSTOMERS, days=40)
    simulator.write_folder(bank, folder / "history", since=END - 4 * DAY, until=END - DAY)
    simulator.write_folder(bank, folder / "live", since=END - DAY)
    for session in bank.sessions:  # the biometric networks would double the archive
        session.update(key_holds_ms=None, key_gaps_ms=None, page_dwells_ms=None)
    simulator.write_folder(bank, folder / "all")
    rows, cut = History(folder / "all").rows, (END - DAY) * 1_000_000
    model = fit_model(rows[rows["time"] < cut], cut, Recipe(effort=0.05), print)
    (folder / "feed.json").write_text(bundle(stix_indicator("203.0.113.9")))
    (folder / "policy.toml").write_text("format = 1\n")

    home, command = Home(folder / "home"), Command(folder / "home")
    with neo4j_for(home) as neo4j, Store(neo4j.address()) as store:
        command("import", folder / "history")
        command("erase", store.read(_UNHELD)[0]["id"], "--no-compact", "--author", "maker")
        command("model", "promote", save_model(home, model), "--author", "maker")
        command("policy", "apply", folder / "policy.toml", "--author", "maker")
        payer = next(row["payer"] for row in bank.payments if row["time"] >= END - DAY and row.get("payer"))
        command("list", "block", "account", payer, "--author", "maker")
        command.start()
        try:
            command("intel", "add", folder / "feed.json")
            command("score", folder / "live")
            with Client.for_home(home.path) as client:
                settled(client)
        finally:
            command.stop()
        save_snapshot(home)
        case = store.read("MATCH (case:Case) RETURN min(case.caseId) AS id")[0]["id"]
        assign(store, case, "investigator")
        add_note(store, case, "Made by this release", "investigator", home.cards())
        counts = store.read("MATCH (n) UNWIND labels(n) AS label RETURN label, count(*) AS count")
        (home.path / "expected.json").write_text(json.dumps({row["label"]: row["count"] for row in counts}))
        (home.path / "imports.json").write_text((home.path / "imports.json").read_text().replace(str(folder), ""))
        ARCHIVE.parent.mkdir(exist_ok=True)
        ARCHIVE.unlink(missing_ok=True)
        print(back_up(home, ARCHIVE, compression=zipfile.ZIP_LZMA, snapshots=True))


if __name__ == "__main__":
    os.environ.pop("NEO4J_URI", None)
    with tempfile.TemporaryDirectory() as temporary:
        make(Path(temporary).resolve())
