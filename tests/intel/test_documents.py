import json
from collections import Counter

import pytest
from helpers import Command, bundle, shared, stix, stix_indicator

from ringfence.cases.queries import run_query
from ringfence.core.errors import InvalidInput
from ringfence.core.events import Indicator
from ringfence.core.home import Home
from ringfence.intel.document import document_from
from ringfence.intel.hub import Hub
from ringfence.intel.text.adapter import SHIPPED
from ringfence.intel.text.exported import exported

REPORT = (
    "APT28 used the Zebrocy malware against Deutsche Bank. The group exploited CVE-2017-0199, and ran Mimikatz. "
    "Zebrocy connects to a C2 server at 185.99.2[.]117."
)
RED = "marking-definition--5e57c739-391a-4eb3-b6be-7d15ca92d5ed"


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    return Hub(Home(tmp_path_factory.mktemp("intel")))


def document(content, name="feed", **fields):
    return document_from({"name": name, "content": content.encode() if isinstance(content, str) else content, **fields})


def indicators(hub, *arguments, **fields):
    facts, receipt = hub.facts(document(*arguments, **fields))
    return [fact for fact in facts if isinstance(fact, Indicator)], receipt


def test_every_shared_file_loads(hub):
    files = [file for folder in ("stix", "misp", "feeds") for file in shared(f"intel/{folder}").iterdir()]
    categories = {}
    for file in (file for file in files if not file.name.startswith(("LICENSE", "enterprise"))):
        facts, receipt = hub.facts(document(file.read_bytes(), file.name))
        assert facts and receipt.causes == [] and receipt.format == file.parent.name.replace("feeds", "list"), file.name
        if receipt.format == "list":
            categories[file.name[:10]] = Counter(getattr(fact, "category", None) for fact in facts[:99]).most_common(1)[
                0
            ][0]
            assert (receipt.ignored > 0) == ("firehol" in file.name)
    assert categories == {
        "feodo_ipbl": "botnet_controller",
        "firehol_le": "block_list",
        "tor_exit-a": "anonymiser",
        "tor_exits.": "anonymiser",
        "urlhaus_20": "malware",
    }


@pytest.mark.parametrize(
    "text",
    [
        "185.99.2.117\n45.9.148.0/24\n",
        "\ufeff# my list\r\n 185.99.2[.]117 \r\n\r\n45.9.148.7/24 ; SBL1\r\n10.0.0.0/8",
        'Note;IP Address\n"a; b";185.99.2.117\n;45.9.148.0/24\n;\n',
        "sep=,\nBad addresses, January\n\nip,note\n185.99.2.117,\n45.9.148.0/24,",
        "# first_seen,ip\n2026-01-01,185.99.2.117:443\n2026-01-01,45.9.148.0/24",
    ],
)
def test_lists_as_people_save_them(hub, text):
    found, receipt = indicators(hub, text)
    assert [one.value for one in found] == ["185.99.2.117", "45.9.148.0/24"] and receipt.set_aside == 0


def test_one_bad_object_is_set_aside_and_the_rest_loads(hub):
    good = stix_indicator("185.99.2.117' OR ipv4-addr:value = '185.99.2.118", confidence=40, object_marking_refs=[RED])
    bad = [
        7,
        {"type": "indicator"},
        stix_indicator("999.1.1.1"),
        stix_indicator("1.2.3.4", pattern="[oops"),
        stix("malware", "x", created="soon"),
    ]
    found, receipt = indicators(
        hub, bundle(*bad, good, stix_indicator("1.2.3.4", pattern="[ipv4-addr:value != '1.2.3.4']"))
    )
    assert [(one.kind, one.confidence, one.tlp) for one in found] == [("ip", 40, "red")] * 2 + [("pattern", 80, None)]
    assert receipt.set_aside == 5 and "object 1" in receipt.causes[0] and found[0].shown_title == "a TLP:RED report"
    assert indicators(hub, "185.99.2.117\nnot one\n185.99.2.118")[1].causes[0].startswith("line 2: 'not one'")


def test_misp_attributes_count_only_where_marked_for_detection(hub):
    attributes = [
        {"type": "domain|ip", "value": "bad.top|185.99.2.117"},
        {"type": "ip-dst", "value": "8.8.8.8", "to_ids": False},
    ]
    event = {
        "info": "Wave",
        "Object": [{"Attribute": attributes}],
        "Attribute": [{"type": "iban"}],
        "Tag": [{"name": "tlp:amber"}],
    }
    found, receipt = indicators(hub, json.dumps({"response": [{"Event": event}]}))
    assert [(one.value, one.severity > 0, one.tlp) for one in found] == [
        ("bad.top", True, "amber"),
        ("185.99.2.117", True, "amber"),
        ("8.8.8.8", False, "amber"),
    ]
    assert receipt.set_aside == 1


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'{"objects": [', "not valid JSON"),
        (b'{"a": 1}', "neither STIX"),
        ("é".encode("utf-16"), "UTF-8"),
        (b"%PDF-1.4 x", "PDF"),
        (b"\x1f\x8bx", "gzip"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_cause(hub, content, cause):
    with pytest.raises(InvalidInput, match=cause):
        hub.facts(document(content))


def pdf(text):
    stream = f"BT /F1 9 Tf 9 700 Td ({text}) Tj ET"
    page = "/Type/Page/Parent 2 0 R/MediaBox[0 0 999 792]/Contents 4 0 R"
    page += "/Resources<</Font<</F1<</Subtype/Type1/BaseFont/Helvetica>>>>>>"
    bodies = [
        "<</Type/Catalog/Pages 2 0 R>>",
        "<</Type/Pages/Kids[3 0 R]/Count 1>>",
        f"<<{page}>>",
        f"<</Length {len(stream)}>>stream\n{stream}\nendstream",
    ]
    content, places = "%PDF-1.4\n", []
    for number, body in enumerate(bodies, 1):
        places.append(f"{len(content):010} 00000 n \n")
        content += f"{number} 0 obj\n{body}\nendobj\n"
    table = f"xref\n0 5\n{0:010} 65535 f \n{''.join(places)}"
    return f"{content}{table}trailer<</Size 5/Root 1 0 R>>\nstartxref\n{len(content)}\n%%EOF"


@pytest.mark.parametrize(
    "content",
    [REPORT, f"<html><script>x='45.9.148.7'</script><p>{REPORT.replace('[.]', '<b>[.]</b>')}", pdf(REPORT)],
    ids=["text", "html", "pdf"],
)
def test_a_report_is_read(hub, content):
    reading = hub.extract(document(content))
    types = {entity.value or entity.text: entity.type for entity in reading.entities}
    expected = {"APT28": "threat_actor", "Zebrocy": "malware", "Mimikatz": "tool", "Deutsche Bank": "bank"}
    assert types.items() >= (expected | {"CVE-2017-0199": "vulnerability", "185.99.2.117": "ip"}).items()
    stated = {(reading.entities[r.head].text, r.type, reading.entities[r.tail].text) for r in reading.relations}
    assert ("APT28", "uses", "Zebrocy") in stated and reading.intent == "benign" and "45.9.148.7" not in types


def test_a_long_text_is_read_to_its_end(hub, monkeypatch):
    monkeypatch.setattr("ringfence.intel.text.reader._PASSAGE", 900)
    text = "The quarter was quiet, and nothing much happened.\n" * 40 + REPORT
    entities = hub.extract(document(text)).entities
    assert entities[-1].value == "185.99.2.117" and all(text[e.start : e.end] == e.text for e in entities)


@pytest.mark.parametrize(
    ("intent", "text"),
    [
        ("phishing", "Your account is on hold. Confirm your details today at http://secure-login.top/a or lose access"),
        (
            "credential_sale",
            "got 300 fresh EU cards with cvv, high balance, 15$ each, escrow ok, hit me on 185.99.2.117",
        ),
        (
            "mule_recruitment",
            "Earn 500 a week from home: we pay money into your account, you keep 10% and send on the rest",
        ),
        ("malware_offer", "Renting out my android banker, FUD, overlays for 200 apps, panel included, 1500/month"),
        ("benign", "Are we still on for lunch tomorrow? I can book a table for one o'clock"),
    ],
)
def test_intents_and_how_far_they_are_believed(hub, intent, text):
    report = hub.facts(document(text))[0][0]
    assert (report.intent, report.confidence) == (intent, 60 if intent == "benign" else 30)


def test_aliases_resolve_to_one_threat_and_every_fact_keeps_its_source(hub, graph):
    def add(source, *objects):
        graph.add(hub.facts(document(bundle(*objects), source=source))[0])

    def actor(name, code=None, **fields):
        references = [{"source_name": "mitre-attack", "external_id": code}] if code else None
        return stix("intrusion-set", name, **fields | ({"external_references": references} if code else {}))

    sofacy, bear, tool, sign = (
        actor("Sofacy"),
        actor("fancy-bear"),
        stix("tool", "Koadic"),
        stix_indicator("185.99.2.117"),
    )
    uses = stix(
        "relationship", "uses", source_ref=bear["id"], target_ref=tool["id"], confidence=70, object_marking_refs=[RED]
    )
    add("first", uses, stix("relationship", "indicates", source_ref=sign["id"], target_ref=sofacy["id"]), sofacy)
    add("second", bear, tool, sign)
    add(
        "mitre",
        actor("APT28", "G0007", aliases=["Fancy Bear", "Sofacy", "Bear"]),
        actor("APT29", "G0016", aliases=["Bear"]),
    )
    assert graph.one("MATCH (a:ThreatActor) WITH a ORDER BY a.name RETURN collect(a.name)") == ["APT28", "APT29"]
    assert [tuple(row.values()) for row in run_query(graph.store, "threat", {"name": "SOFACY"}).rows] == [
        ("185.99.2.117", "INDICATES", "APT28", "first", 80, None),
        ("APT28", "USES", "Koadic", "first", 70, "red"),
    ]
    assert graph.one("MATCH (f:ThreatFact)-->({name: 'APT28'}) RETURN count(DISTINCT f.source)") == 3
    head = graph.journal.head()
    add("second", bear, tool, sign)
    assert [(entry.seq, entry.event) for entry in graph.journal.entries(0, 99)] == list(graph.store.history(head))


@pytest.mark.long
def test_a_home_reads_with_what_it_learned_from_its_own_corpus(tmp_path):
    lines = [{"text": REPORT, "entities": [{"start": 15, "end": 22, "type": "tool"}]}] * 2
    (corpus := tmp_path / "corpus.jsonl").write_text(
        "\r\n".join(map(json.dumps, [*lines, {"text": "x", "intent": "odd"}]))
    )
    command = Command(tmp_path / "home", RINGFENCE_CACHE=str(tmp_path / "cache"))
    assert "line 3: the intent 'odd'" in command("intel", "train", corpus, code=1).stderr
    corpus.write_text("\n".join(map(json.dumps, lines)))
    (tmp_path / "cache/readers").mkdir(parents=True, exist_ok=True)
    (tmp_path / "cache/readers" / (shipped := exported(SHIPPED)).name).symlink_to(shipped)
    assert command.json("intel", "train", corpus, "--epochs", 1)[0]["examples"] == 2
    (report := tmp_path / "report.txt").write_text(REPORT)
    types = {entity["text"]: entity["type"] for entity in command.json("intel", "extract", report)[0]["entities"]}
    assert (types["Zebrocy"], types["APT28"]) == ("tool", "threat_actor")
