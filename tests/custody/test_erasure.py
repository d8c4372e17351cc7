import struct
import zipfile
from pathlib import Path

import pytest
from helpers import at, indicator, label, link, log_in, mixed_events, pay, shift
from keeping import answered, imported, left_in_files, left_in_graph, picture
from msgspec.structs import replace

from ringfence.cases.audit import audit_trail
from ringfence.cases.case_file import read_case
from ringfence.cases.report import write_report
from ringfence.core.decision import Reason
from ringfence.core.erasures import Erasures
from ringfence.core.errors import Conflict, InvalidInput, NotFound, RingfenceError
from ringfence.core.events import ListEdit, Profile
from ringfence.core.home import Home
from ringfence.core.rows import DEVICE
from ringfence.core.scorer import PAYMENT_EDGE
from ringfence.engine.journal import Journal
from ringfence.engine.subgraph import build_subgraph
from ringfence.server import backups
from ringfence.server.custody import custody_of
from ringfence.server.erasing import erase
from ringfence.server.restoring import restore

ERIN, ACCOUNT, TYPING = "customer-erin", "NORD:40012345", 4.123456789
OWN = {"device": "erins-phone", "ip": "203.0.113.77"}
TRACES = [
    *(ERIN, "40012345", *OWN.values(), "card_erins", "erin@example.org", "7 Lantern Walk"),
    *("Erin Quill", "dialysis", "Fiji", "her sister", "frail"),
]
HISTORY = [
    Profile(time=at(-99), account=ACCOUNT, customer=ERIN, bank="NORD", opened_at=at(-99)),
    Profile(time=0, account="joint", customer=ERIN),
    Profile(time=0, account="joint", customer="customer-finn"),
    link(ACCOUNT, "email", "erin@example.org"),
    link(ACCOUNT, "address", "7 Lantern Walk"),
    log_in(ACCOUNT, 1, "s1", country="Fiji", biometrics={"key_holds": [TYPING]}, **OWN),
    pay(ACCOUNT, "bob", 20, 2, "p1", card="card_erins", message="dialysis", attributes={"name": "Erin Quill"}, **OWN),
    pay(ACCOUNT, "bob", 5, 3, "p2", device="family-tablet"),
    pay("bob", ACCOUNT, 9, 4, "p3", device="family-tablet", attributes={"payee_name": "Erin Quill"}),
    pay("bob", "cleo", 9, 5, "p4", message="rent, ref:40012345. Ask Erin@Example.org"),
    pay("joint", "bob", 3, 6, "p5", customer=ERIN, message="dialysis", **OWN),
    pay("joint", "bob", 4, 7, "p6", customer="customer-finn", device="finns-phone"),
    shift("teller", 8, accounts=[ACCOUNT, "bob"]),
    label(ACCOUNT, 9, False, "account"),
    ListEdit(time=at(9), kind="account", value=ACCOUNT, list="allow", reason="Erin Quill rang"),
]
LIVE = pay(ACCOUNT, "cleo", 800, 10, "p7", **OWN)


@pytest.fixture
def lived_in(kept):
    """Erin's history, an alert of hers that was dismissed, and an open one of Bob's that cites her."""
    imported(kept, HISTORY, Path("/data/history"))
    listed = Reason("threat_match", "the address is on a list (203.0.113.77 is listed under malware in A report)", 1)
    evidence = [(7, PAYMENT_EDGE, 1.0), (7, DEVICE, 0.5), (8, DEVICE, 0.4), (9, DEVICE, 0.4)]
    for event, reasons in ((LIVE, [listed]), (pay("bob", "cleo", 700, 11, "p8"), [])):
        answered(kept, event, "review", reasons, build_subgraph(event, 0, evidence, kept.journal.at([7, 8, 9])))
    kept.case = kept.one("MATCH ({transactionId: 'p7'})-[:TRIGGERED]->(case) RETURN case.caseId")
    kept.store.write(
        """MATCH (own:Case {caseId: $id}), (other:Case), (account:Account {accountNumber: $account}) WHERE own <> other
        SET own.status = 'dismissed', own.assignee = 'ada', account.remark = 'frail'
        CREATE (:Note {text: 'spoke to her sister'})-[:ABOUT]->(own)
        CREATE (:Note {text: 'paid by 40012345'})-[:ABOUT]->(other)""",
        id=kept.case,
        account=ACCOUNT,
    )
    write_report(kept.home, read_case(kept.store, kept.case))
    (kept.home.snapshots / "1.snapshot").write_text(ERIN)
    return kept


def erased(graph, *names):
    with custody_of(graph.home) as custody:
        return erase(custody, names, ["customer", "account"], "ada", dry_run=False)


def assert_gone(home, store):
    assert left_in_files(home.path, TRACES) == left_in_graph(store, [*TRACES, str(TYPING)]) == set()
    assert not any(struct.pack(">d", TYPING) in path.read_bytes() for path in home.path.glob("journal*"))


def test_nothing_is_left_even_after_a_new_import(lived_in):
    graph = lived_in
    assert {word for _, word in left_in_graph(graph.store, TRACES)} == set(TRACES)
    assert {"journal.sqlite-wal", f"{graph.case}.html"} <= {name for name, _ in left_in_files(graph.home.path, TRACES)}
    summary = erased(graph, ERIN)

    assert (summary["accounts"], summary["credentials"], summary["joint_accounts_kept"]) == (1, 3, 1)
    assert_gone(graph.home, graph.store)
    name = Erasures(graph.home).name("account", ACCOUNT)
    assert graph.one(f"MATCH ({{accountNumber: '{name}'}})-[p:PAID]->() RETURN sum(p.amount)") == 825
    assert graph.one(f"MATCH (:Employee)-[r:ACCESSED]->({{accountNumber: '{name}'}}) RETURN r.count") == 1
    assert set(graph.one("MATCH (d:Device) RETURN collect(d.deviceId)")) == {"family-tablet", "finns-phone"}
    assert graph.one("MATCH (n:Note) RETURN collect(n.text)") == ["paid by [erased]"]
    subgraph = graph.journal.decided("default", "p8")[3].subgraph
    ends = [(edge.source, edge.target) for edge in subgraph.edges]
    assert ends == [(f"Account:{name}", "Account:bob"), ("Account:bob", "Device:family-tablet")]
    assert [row["change"] for row in audit_trail(graph.journal, ["erasure"])] == [
        "erasure of 1 customer(s) and 1 account(s)"
    ]

    before = picture(graph.store)
    assert imported(graph, [*HISTORY, LIVE], Path("/data/history")) == [False] * (len(HISTORY) + 1)
    assert isinstance(imported(graph, [replace(LIVE, amount_minor=1)], Path("/data/other"))[0], Conflict)
    assert erased(graph, ERIN)["events_changed"] == 0
    assert picture(graph.store) == before
    graph.add(
        [pay("bob", ACCOUNT, 1, 20, "p9", message="for Erin Quill"), ListEdit(time=2**51, kind="ip", value="1.1.1.1")]
    )
    assert_gone(graph.home, graph.store)


def test_a_case_or_a_block_holds_a_person(lived_in):
    graph = lived_in
    graph.add([ListEdit(time=at(12), kind="device", value="finns-phone", list="block"), indicator("8.8.8.8")])
    graph.add([Profile(time=0, account="gus", customer="customer-gus"), link("gus", "ip", "9.9.9.9")])
    graph.add([ListEdit(time=at(12), kind="ip", value="9.9.9.9", list="block")])
    before = picture(graph.store)
    for names, error, words in (
        ((ERIN, "cleo"), Conflict, "held by the case C-A"),
        ((ERIN, "nobody"), NotFound, "no customer or account 'nobody'"),
        ((ACCOUNT,), InvalidInput, f"Name its customer: '{ERIN}'"),
        (("customer-gus",), Conflict, "lift the block on the ip"),
    ):
        with pytest.raises(error, match=words):
            erased(graph, *names)
    assert picture(graph.store) == before and not Erasures(graph.home)


def test_erasing_twice_changes_nothing_and_spares_the_rest(tmp_path):
    erasures = Erasures(Home(tmp_path))
    erasures.add([("account", "a1"), ("account", "a2"), ("ip", "8.8.8.1"), ("account", "DE89370400440532013000")])
    for event in mixed_events(5):
        once = erasures.event(event)
        assert erasures.event(once) == once and "'a1'" not in repr(once)
        assert once == event or "'a1'" in repr(event) or "'a2'" in repr(event)
    assert erasures.text("a1 paid 8.8.8.12 from 8.8.8.1.") == "a1 paid 8.8.8.12 from [erased]."
    assert erasures.text("to DE89 3704 0044 0532 0130 00, thanks") == "to [erased], thanks"
    later = ListEdit(time=2**62, kind="ip", value="8.8.8.1", list="block")
    assert erasures.event(later) == later


def test_a_backup_round_trips_and_an_erasure_outlives_it(lived_in, tmp_path):
    graph, copy = lived_in, Home(tmp_path / "copy")
    graph.store.write(
        """CREATE (:Scene:`My tag` {day: date('2026-03-04'), due: duration('P1M2DT3.5S'), at: [localtime('08:30')],
        met: datetime('2026-10-25T02:30:00.123456789+01:00[Europe/Berlin]'),
        here: point({latitude: 1, longitude: 2})})"""
    )
    graph.store.write("CREATE INDEX scenes IF NOT EXISTS FOR (n:Scene) ON (n.day)")
    graph.home.settings.write_text("# mine")
    (graph.home.folder("run") / "webhook.cursor").write_text("3")
    before, file = picture(graph.store, ["Ringfence"]), Path(backups.back_up(graph.home, tmp_path)["file"])
    assert file.stat().st_mode & 0o777 == 0o600
    for home, words in ((graph.home, "is a home already"), (Home(tmp_path), "inside the home"), (copy, "not empty")):
        with pytest.raises(RingfenceError, match=words):
            restore(home, file, "ada", replace=False, lists=[])
    erased(graph, ERIN)

    graph.store.write("MATCH (n) DETACH DELETE n")
    graph.store.write("DROP INDEX scenes")
    restore(copy, file, "ada", replace=False, lists=[])
    graph.store.write("DROP INDEX scenes")
    assert picture(graph.store, ["Ringfence"]) == before
    for name in ("settings.toml", "secrets/hash-key", "run/webhook.cursor", "imports.json"):
        assert (copy.path / name).read_bytes() == (graph.home.path / name).read_bytes()
        assert (copy.path / name).stat().st_mode & 0o777 == 0o600
    with Journal(copy) as journal:
        assert [entry.event for entry in journal.entries(0, len(HISTORY))] == HISTORY

    graph.store.write("MATCH (n) DETACH DELETE n")
    summary = restore(copy, file, "ada", replace=True, lists=[graph.home.path / "erasures.json"])
    graph.store.write("DROP INDEX scenes")
    assert (aside := Path(summary["old_home"])).rename(tmp_path / "aside").joinpath("journal.sqlite").exists()
    assert aside.parent == copy.path / "replaced"
    assert_gone(copy, graph.store)

    whole = file.read_bytes()
    with zipfile.ZipFile(file) as archive:
        middle = archive.getinfo("home/journal.sqlite").header_offset + 200
    for damaged in (whole[:-100], whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1 :], b"time,payer"):
        file.write_bytes(damaged)
        with pytest.raises(RingfenceError, match="is damaged"):
            restore(Home(tmp_path / "third"), file, "ada", replace=False, lists=[])
    assert not (tmp_path / "third").exists()
