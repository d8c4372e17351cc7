"""Each query on a real Neo4j, with a true case and a near miss."""

import re

import pytest
from helpers import at, label, link, pay

from ringfence.cases.library import library
from ringfence.cases.queries import run_cypher, run_query
from ringfence.cases.queue import read_queue
from ringfence.core.errors import Forbidden, InvalidInput
from ringfence.core.events import Outcome, Profile
from ringfence.cypher import statement


@pytest.fixture
def ask(graph):
    return lambda name, /, **given: run_query(graph.store, name, given)


def column(answer, *names):
    return [row[names[0]] if len(names) == 1 else tuple(row[name] for name in names) for row in answer.rows]


def chain(accounts, amounts, hours):
    return [
        pay(accounts[n], accounts[n + 1], amount, when)
        for n, (amount, when) in enumerate(zip(amounts, hours, strict=True))
    ]


def test_cycles(graph, ask):
    declined = chain("jklj", [100, 95, 90], [0, 1, 2])
    graph.add([*chain("abca", [100, 95, 90], [0, 1, 2]), *chain("defd", [100, 95, 90], [0, 2, 1])])
    graph.add([*chain("ghig", [100, 120, 150], [0, 1, 2]), *chain("0123456789AB0", [50] * 12, range(12))])
    graph.add([*declined, Outcome(time=at(3), id=declined[1].id, status="declined")])
    assert column(ask("cycles", account="a"), "accounts", "sent", "returned") == [(["a", "b", "c"], 100, 90)]
    assert [ask("cycles", account=start).rows for start in "dgj0"] == [[]] * 4
    assert ask("cycles", account="a", maxLoss="0.01").rows == []
    assert column(ask("cycles", account="g", maxLoss="null"), "hops") == [3]
    assert column(ask("cycles", account="0", hops=12), "hops") == [12]
    through_a_hub = ask("cycles", account="a", hub=0)
    assert (through_a_hub.rows, through_a_hub.cuts) == ([], ["Not searched through the hubs b."])


def test_fans_leave_out_payroll_and_rent(graph, ask):
    regular = [pay("firm", f"e{n}", 2000, 720 * month) for month in (0, 1) for n in range(8 + 5 * month)]
    regular += [pay(f"e{n}", "landlord", 800, 720 * month + 1) for month in (0, 1) for n in range(8)]
    graph.add([*regular, *(pay(f"v{n}", "hub", 100.1, 700 + n) for n in range(6))])
    graph.add([pay("hub", f"m{n}", 100, 710 + n) for n in range(5)])
    assert column(ask("fan_in"), "account", "newPayers", "totals") == [
        ("hub", 6, [{"amount": 600.6, "currency": None}])
    ]
    assert column(ask("fan_out"), "account", "newPayees") == [("hub", 5)]
    assert ask("fan_in", limit=0).cuts == ["More rows exist."]


def test_scatter_gather(graph, ask):
    graph.add([event for middle in "abc" for event in chain(["s", middle, "t"], [100, 95], [0, 1])])
    graph.add([event for middle in "def" for event in chain(["u", middle, "v"], [100, 95], [1, 0])])
    assert column(ask("scatter_gather"), "source", "sink", "width") == [("s", "t", 3)]
    assert "hubs" in ask("scatter_gather", hub=0).cuts[0]


def test_pass_through(graph, ask):
    graph.add([*chain("abcde", [100, 98, 96, 94], range(4)), *chain("fghi", [100, 110, 120], range(3))])
    graph.add(chain("jklm", [100, 98, 96], [0, 1, 90]))
    assert column(ask("pass_through"), "accounts", "arrived") == [(list("abcde"), 94)]


def test_following_money_attributes_no_more_than_there_was(graph, ask):
    graph.add(
        [pay("m", "before", 500, 0), pay("v", "m", 100, 1, "scam"), pay("m", "x", 60, 2), pay("m", "y", 70, 3, "m>y")]
    )
    graph.add([pay("m", "after", 10, 4), pay("x", "z", 50, 5), pay("y", "z", 70, 6), pay("z", None, 30, 7)])
    graph.add([pay("x", "abroad", 5, 4, currency="USD")])
    assert sorted(column(ask("money_forwards", id="scam"), "hop", "payer", "payee", "attributable", "leftAtPayee")) == [
        (0, "v", "m", 100, 0),
        (1, "m", "x", 60, 10),
        (1, "m", "y", 40, 0),
        (2, "x", "z", 50, 60),
        (2, "y", "z", 40, 60),
        (3, "z", None, 30, None),
    ]
    assert column(ask("money_backwards", id="m>y"), "payer", "attributable", "ownFunds") == [
        ("m", 70, 0),
        ("v", 70, 70),
    ]
    assert ask("money_forwards", id="scam", hops=1).cuts == ["The trail may go on beyond the last hop."]
    assert set(column(ask("money_trail", account="v"), "payee")) == {"m", "x", "y", "after", "z", "abroad"}


def test_money_is_followed_and_ranked_across_currencies(graph, ask):
    yen = pay("b", "c", 900, 1, "yen", currency="JPY", base_minor=54_000, base_currency="EUR")  # 90,000 yen
    unrated = pay("b", "x", 50_000, 0.5, "unrated", currency="IDR", unrated=True)
    graph.add([pay("a", "b", 600, 0, "out", currency="EUR"), yen, unrated, pay("c", "a", 500, 2, "in", currency="EUR")])
    assert column(ask("money_forwards", id="out", hops=2), "id", "attributable", "leftAtPayee") == [
        ("out", 600, 60),
        ("yen", 90_000, 6_667),
        ("in", 500, 500),
    ]
    assert column(ask("money_backwards", id="in", hops=1), "id", "attributable") == [("in", 500), ("yen", 83_333)]
    assert column(ask("cycles", account="a"), "accounts") == [["a", "b", "c"]]
    assert column(ask("pass_through"), "accounts") == [["a", "b", "c", "a"]]
    for name, seqs in {"small": [4], "mixed": [1, 2, 3], "unrated": [3], "yen": [2]}.items():
        graph.store.write(statement("open_victim_case"), caseId=name, seqs=seqs, author="ann")
    ranked = [("mixed", 1140, "EUR"), ("yen", 540, "EUR"), ("small", 500, "EUR"), ("unrated", 50_000, "IDR")]
    assert column(ask("cases"), "case", "moneyAtRisk", "currency") == ranked
    graph.store.write("MATCH (paid)-[:SUBJECT_OF]->(case) CREATE (paid)-[:TRIGGERED]->(case) SET case:Changed")
    graph.store.write(statement("value_cases"))
    queue = read_queue(graph.store, graph.home.cards()).cases
    assert [(case.id, case.money_at_risk, case.currency) for case in queue] == ranked


def test_shared_details(graph, ask):
    graph.add([link(account, "ip", "carrier") for account in ["a", *map(str, range(60))]])
    graph.add([link(account, "phone", "+1") for account in "abc"])
    graph.add([link(account, kind, "home") for account in "xyz" for kind in ("device", "address")])
    answer = ask("shared_details", account="a")
    assert column(answer, "account", "shared") == [("b", ["Phone +1"]), ("c", ["Phone +1"])]
    assert answer.cuts == ["Not searched through the hubs carrier."]
    assert column(ask("synthetic_identities"), "kind", "value", "customers") == [("Phone", "+1", 3)]


def test_dormant_accounts_paying_new_ones(graph, ask):
    graph.add(
        [
            pay("sleeper", "old", 5, 0),
            pay("sleeper2", "old", 5, 0),
            pay("awake", "old", 5, 0),
            pay("awake", "old", 5, 2900),
        ]
    )
    graph.add([pay("x", "old2", 5, 0), Profile(time=at(2990), account="new", opened_at=at(2990))])
    graph.add([pay("sleeper", "new", 900, 3000), pay("awake", "new", 900, 3000), pay("sleeper2", "old2", 900, 3000)])
    assert column(ask("dormant_to_new"), "payer", "payee", "silentDays") == [("sleeper", "new", 125)]


def test_the_shortest_link_to_fraud(graph, ask):
    graph.add(
        [
            pay("a", "b", 5, 0),
            link("b", "device", "d"),
            link("crook", "device", "d"),
            label("crook", 1, subject="account"),
        ]
    )
    graph.add([pay(account, None, 5, 0, merchant="shop") for account in ("shopper", "crook")])
    graph.add([pay("friend", "victim", 5, 0), pay("victim", "mule", 5, 1, "p"), label("p", 2, fraud_type="scam")])
    assert column(ask("link_to_fraud", account="a"), "hops", "account") == [(3, "crook")]
    assert column(ask("link_to_fraud", account="friend"), "hops", "account") == [(2, "mule")]
    assert ask("link_to_fraud", account="shopper").rows == ask("link_to_fraud", account="a", hops=2).rows == []


def test_finding_a_callers_payment(graph, ask):
    card = "card_0123456789abcdef01234567_0042"
    graph.add(
        [
            link("007", "phone", "+49"),
            pay("007", "x", 480, 0, "it", card=card),
            pay("007", "x", 20, 1),
            pay("7", "x", 500, 0),
        ]
    )
    graph.add([pay("007", "x", 500, 900), pay("regular", "x", 5, -9000), pay("regular", "x", 5, 2)])
    for who in ({"account": "007"}, {"phone": "+49"}, {"lastFour": "0042"}):
        assert column(ask("find_payments", amount="500", date="2023-11-15", **who), "id") == ["it"]
    assert ask("find_payments", account="7", phone="+49").rows == []
    assert ask("find_payments").cuts == ["Give account, phone or lastFour."]
    assert column(ask("other_victims", account="x"), "account") == ["007", "7"]


def test_an_accounts_whole_picture(graph, ask):
    graph.add([pay("a", "b", 0.1, 0, customer="c", device="d"), pay("a", "x", 0.2, 1), pay("b", "a", 7, 2)])
    (row,) = ask("account", account="a").rows
    assert (row["customers"], row["paymentsSent"], row["details"]) == (
        ["c"],
        2,
        [{"kind": "Device", "sharedWith": 0, "value": "d"}],
    )
    assert [total["amount"] for total in row["totalsWithoutCash"]] == [7, 0.3]
    assert ask("account", account="a", hub=1).cuts and ask("account", account="nobody").rows == []


def test_parameters_are_checked(ask):
    for given, field in (({}, "account"), ({"account": "a", "hops": "many"}, "hops"), ({"account": "a", "x": 1}, "x")):
        with pytest.raises(InvalidInput) as error:
            ask("cycles", **given)
        assert error.value.field == field


def test_every_query_declares_exactly_its_parameters_and_runs_on_an_empty_graph(graph, ask):
    graph.add([])
    for name, query in library().items():
        assert set(re.findall(r"\$(\w+)", query.cypher)) == set(query.parameters), name
        assert ask(name, **{p.name: "none" for p in query.parameters.values() if p.default is None}).rows == []


@pytest.mark.parametrize(
    "cypher",
    [
        "CREATE (:Note)",
        "MATCH (n) CALL (n) { DETACH DELETE n }",
        "load /* split */ csv FROM 'file:///absent.csv' AS line RETURN line",
        "RETURN COLLECT { LOAD CSV FROM 'file:///absent.csv' AS line RETURN line } AS lines",
        "RETURN CASE WHEN rand() < 2 THEN COUNT { LOAD CSV FROM 'file:///absent.csv' AS line RETURN line } END AS n",
        "CALL dbms.listConfig()",
        "TERMINATE TRANSACTIONS 'neo4j-transaction-1'",
        "DROP INDEX Card_lastFour",
    ],
)
def test_free_cypher_can_neither_write_nor_load(graph, cypher):
    with pytest.raises(Forbidden):
        run_cypher(graph.store, cypher, {})


def test_free_cypher_reads(graph):
    graph.add([pay("a", "b", 1, 0, message="load csv")])
    cypher = "MATCH (t {message: 'load csv'}) RETURN t.date AS date, duration.inDays(t.date, t.date).days AS days"
    assert run_cypher(graph.store, cypher, {}).rows == [{"date": "2023-11-14T22:13:20Z", "days": 0}]


def test_the_command_prints_users_text_as_text(graph, tmp_path):
    graph.add([pay("=cmd()", "<script>[red]", 5, 0, message="\x1b[2J")])
    cypher = "MATCH path = ()-->(t:Transaction)-->() RETURN t.payer AS payer, t.payee AS payee, t.message AS m, path"
    assert "\n'=cmd(),<script>[red]," in graph.command("query", cypher, "--csv").stdout
    table = graph.command("query", cypher, "--draw", tmp_path / "a.svg").stdout
    assert "<script>[red]" in table and "\x1b" not in table
    assert "&lt;script&gt;" in (picture := (tmp_path / "a.svg").read_text()) and "<script>" not in picture
    graph.command("query", "account", "-p", "account==cmd()", "--draw", tmp_path / "b.svg")
    assert "=cmd()" in (tmp_path / "b.svg").read_text()
    assert {row["name"] for row in graph.command.json("query")} == set(library())
    assert graph.command("query", "cycles", "--show", "-p", "account=007").stdout.startswith(
        ':param {account: "007", hops: 6'
    )
