"""The console in real Chromium, and the REST API. They come after the other tests that give the home its cases."""

import csv
import io
import json
import re

import pytest
import requests
from browsing import CHROMIUM, DESKTOP, PHONE, chromium, connected, log_in
from helpers import payment, settled, wait_until
from openapi_spec_validator import validate
from playwright.sync_api import expect

from ringfence.core.home import Home
from ringfence.server.keys import Keys

HOSTILE = "=1+1<img src=x onerror=alert(1)>`${alert(2)}`{c}</script>"


@pytest.fixture(scope="module")
def keys(running):
    return {role: Keys(Home(running.home)).create(f"web-{role}", role) for role in ("switch", "investigator")}


@pytest.fixture
def url(client):
    settled(client)
    return client.status().console_url


@pytest.fixture
def rest(url, keys):
    def call(path, body=None, role="investigator", method=None):
        headers = {"authorization": f"Bearer {keys.get(role, role)}"} if role else {}
        with requests.Session() as session:
            session.trust_env = False
            text = body if isinstance(body, str) else body and json.dumps(body)
            return session.request(
                method or ("POST" if body else "GET"), f"{url}/v1/{path}", data=text, headers=headers
            )

    return call


@pytest.fixture
def page(url, keys):
    """Logged in. It fails on any script error, dialog, or request to another address."""
    if not CHROMIUM:
        pytest.skip("needs Chromium")
    expect.set_options(timeout=30_000)
    with chromium() as browser:
        page, faults = browser.new_page(viewport=DESKTOP), []
        page.on("pageerror", faults.append)
        page.on("dialog", faults.append)
        page.on(
            "request", lambda request: request.url.startswith((url, "blob:", "data:")) or faults.append(request.url)
        )
        log_in(page, f"{url}/queue", keys["investigator"])
        connected(page)
        yield page
    assert faults == []


def visit(page, url):
    page.goto(url)
    connected(page)


def click_node(page, name):
    box = page.locator(".nicegui-echart text", has_text=name).first.bounding_box()
    page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)


def test_an_investigator_opens_the_top_case_expands_a_node_and_confirms_the_ring(page, client, ask):
    page.get_by_label("Kind").click()
    page.get_by_role("option", name="ring").click()
    expect(page).to_have_url(re.compile("kind=ring"))
    ring = next(ring for ring in ask("rings") if ring["verdict"] is None)["ring"]
    expect(page.locator("a.case").first).to_contain_text(f"Ring {ring}")
    page.locator("a.case").first.click()
    expect(page.get_by_role("heading", name=f"Ring {ring}")).to_be_visible()
    connected(page)
    *mules, spared = [member["account"] for member in ask("ring_freeze_list", ring=ring)]

    def next_score(account):
        return client.score(payment("next", account, "shop-x", "30"), dry_run=True).score

    before, labels = [next_score(mules[0]), next_score(spared)], page.locator(".nicegui-echart").first.locator("text")
    expect(labels.first).to_be_visible()
    drawn = labels.count()
    for mule in mules:
        click_node(page, mule)
        page.wait_for_timeout(500)
        if labels.count() > drawn:
            break
    wait_until(lambda: labels.count() > drawn)
    page.get_by_label("Replay").click()
    expect(page.get_by_text(re.compile("^Payment 2 of"))).to_be_visible()
    expect(page.get_by_text("SHAP values")).to_be_visible()

    page.get_by_role("button", name="Copy as Cypher").click()
    expect(page.locator("pre")).to_be_visible()
    assert len(ask(page.locator("pre").inner_text())) >= 2 * len(ask("ring_timeline", ring=ring))
    page.get_by_label(f"{spared} is a victim").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Freeze list").click()
    assert [
        row["account"] for row in csv.DictReader(io.StringIO(download.value.path().read_text("utf-8-sig")))
    ] == mules

    page.get_by_role("button", name="Confirm fraud").click()
    expect(page.get_by_text("by web-investigator")).to_be_visible()
    assert next_score(mules[0]) > 5 * before[0]
    marked = ask("MATCH (a:Account)<-[:ABOUT]-(:Label {author: 'web-investigator'}) RETURN a.accountNumber AS id")
    assert mules[0] in {row["id"] for row in marked} <= set(mules)


def test_on_a_phone_a_new_case_appears_keeps_text_as_text_and_is_dismissed(page, url, running, client, ask, rest):
    page.set_viewport_size(PHONE)
    running("list", "block", "account", "web-crook")
    client.score(payment(f"id/{HOSTILE}", HOSTILE, "web-crook", "9000000", message=HOSTILE))
    expect(page.locator("a.case").first).to_contain_text(HOSTILE)
    page.get_by_placeholder("Any id").fill("nothing-at-all")
    expect(page.get_by_text("Nothing has this id")).to_be_visible()
    page.get_by_placeholder("Any id").fill(f" id/{HOSTILE}")
    expect(page.locator("a.case")).to_have_count(1)
    page.locator("a.case").click()
    expect(page.get_by_text(f"Its message: {HOSTILE}")).to_be_visible()
    connected(page)
    page.get_by_placeholder("Add a note").fill(f"{HOSTILE} 4111111111111111")
    page.get_by_role("button", name="Save note").click()
    expect(page.get_by_text(re.compile(r"card_\w+_1111"))).to_be_visible()
    page.get_by_label("Assignee").click()
    page.get_by_role("option", name="web-investigator").click()
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"] and not page.locator("img").count()
    page.get_by_role("button", name="Dismiss").click()
    expect(page.get_by_role("button", name="Next case")).to_be_visible()
    (case,) = rest("cases?status=dismissed&assignee=web-investigator").json()["cases"]
    assert ask("MATCH (t:Transaction {payee: 'web-crook'}) RETURN t.fraud AS fraud") == [{"fraud": False}]
    page.goto(f"{url}/report?id={case['id']}")
    expect(page.get_by_role("cell", name=HOSTILE, exact=True).first).to_be_visible()


def test_every_page_shows_what_the_service_holds_until_the_key_is_revoked(page, url, running, client, rest):
    for kind in ("threat", "staff", "brand", "victim_report"):
        for case in rest(f"cases?kind={kind}&limit=1").json()["cases"]:
            visit(page, f"{url}/case?id={requests.utils.quote(case['id'])}")
            expect(page.get_by_text("Threat path" if kind == "threat" else "What to do")).to_be_visible()
    for path, text in (("staff", "Employees"), ("models", "put v1 live"), ("case?id=x", "There is no case 'x'")):
        visit(page, f"{url}/{path}")
        expect(page.get_by_text(text).first).to_be_visible()
    visit(page, f"{url}/intel")
    page.get_by_placeholder("Paste a report").fill(f"😀 {HOSTILE} Its C2 server is at 45.9.77[.]1.")
    page.get_by_role("button", name="Mark up").click()
    expect(page.locator("mark span", has_text="45.9")).to_have_text("45.9.77[.]1")
    page.get_by_role("button", name="Add as intelligence").click()
    wait_until(lambda: client.score(payment("pasted", ip="45.9.77.1"), dry_run=True).components.threat)
    client.score(payment("pasted", ip="45.9.77.1"))
    settled(client)
    page.reload()
    expect(page.get_by_role("link", name="45.9.77.1")).to_be_visible()

    page.get_by_role("button", name="Log out").click()
    log_in(page, f"{url}/login?next=//elsewhere.invalid", Keys(Home(running.home)).create("brief", "investigator"))
    client.score_batch([payment(f"live-{n}", f"live-{n}") for n in range(300)])
    expect(page.locator(".figure").first).to_have_text(re.compile(r"^3\d$"))
    running("keys", "revoke", "brief")
    expect(page.get_by_label("Your key")).to_be_visible()


def test_the_schema_is_valid_and_needs_no_key(rest):
    validate(rest("openapi.json", role=None).json())


def test_rest_scores_as_grpc_does(rest, client):
    body = '{"id": "2027/1", "payer": "007", "payee": "bob", "amount": 1234567890123.45, "currency": "EUR"}'
    decision = rest("score?include_subgraph=true", body, "switch").json()
    assert decision["score"] == client.score(payment("2027/1", "007", amount="1234567890123.45")).score
    assert rest("explanations/2027/1").json()["decision"] == decision
    shift = {"id": "rest-shift", "employee": "e9", "megabytes": 12.5, "accounts": ["007"]}
    assert rest("score-staff-session", shift, "switch").json()["subject"] == "staff_session"
    wrong = {
        body.replace("123.45", "1"): 409,
        '{"id": "x", "amount": "NaN"}': 400,
        '{"amout": 5}': 400,
        "[": 400,
        "[]": 400,
    }
    assert {text: rest("score", text, "switch").status_code for text in wrong} == wrong
    assert rest("cases?limit=0").json()["message"].startswith("limit")
    assert [rest(path).status_code for path in ("cases/x", "rings/x", "entities/account/x", "entities/x/x")] == [
        404
    ] * 3 + [400]


def test_rest_reads_what_the_graph_holds(rest, ask):
    first, second = (page := rest("alerts?limit=2").json()), rest(f"alerts?before={page[0]['seq']}").json()
    assert first[1] == second[0]
    cases = rest("cases?limit=500").json()
    amounts = [case["money_at_risk"] or 0 for case in cases["cases"]]
    assert amounts == sorted(amounts, reverse=True) and cases["total"] == len(ask("cases", limit=500))
    ring = rest(f"rings/{rest('rings').json()[0]['ring']}").json()
    id, account = ring["ring"]["id"], ring["members"][0]["account"]
    phone = ask("MATCH (:Account {accountNumber: $id})-[:USES]->(p:Phone) RETURN p.phoneNumber AS n", id=account)
    for text in (id, f"C-{id}", account, ring["payments"][0]["id"], *(row["n"] for row in phone)):
        assert f"C-{id}" in {
            case["id"] for case in rest(f"cases?status=any&q={requests.utils.quote(text)}").json()["cases"]
        }
    assert (
        rest(f"entities/account/{account}").json()["neighbours"] and account in rest(f"rings/{id}/freeze-list.csv").text
    )
    assert rest(f"cases/C-{id}/notes", {"text": "seen"}).json()[-1]["author"] == "web-investigator"
    assert rest(f"cases/C-{id}/assignee", {"assignee": "stranger"}, method="PUT").status_code == 400

    recent = rest("statistics?days=1").json()["recent"]
    since = "t.date >= datetime($until) - duration('P1D') AND t.action IS NOT NULL"
    counts = ask(
        f"MATCH (t:Transaction) WHERE {since} RETURN coalesce(t.shadowAction, t.action) AS a, count(*) AS n",
        until=recent["until"],
    )
    assert {action: count for action, count in recent["actions"].items() if count} == {
        row["a"]: row["n"] for row in counts
    }
    (stopped,) = ask(
        f"MATCH (t:Transaction) WHERE {since} AND t.action IN ['review', 'block'] RETURN sum(t.amountMinor) AS n",
        until=recent["until"],
    )
    assert recent["money_stopped"][0]["amount"].replace(".", "") == str(stopped["n"])


def test_the_service_pushes_an_alert_to_the_webhook(running, client, pager):
    assert running("webhook", "set", typed=pager.url).stdout.startswith("whsec_")
    running("webhook", "test")
    running("list", "block", "account", "paged-crook")
    client.score(payment("paged", "someone", "paged-crook"))
    wait_until(lambda: len(pager.received) == 2)
    running("webhook", "remove")
    assert [json.loads(body).get("id") for _, body in pager.received] == [None, "paged"]
