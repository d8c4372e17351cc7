import bz2
import gzip
import json
import lzma
import random
import zipfile
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pandas as pd
import pyarrow as pa
import pytest

from ringfence.core import clock, money
from ringfence.core.cards import CardHasher
from ringfence.core.errors import InvalidInput, RingfenceError
from ringfence.core.events import encode_event
from ringfence.core.intake import Intake
from ringfence.sources.folder import EventReader, Rejections
from ringfence.sources.mapping import Mapping, mapping_from
from ringfence.sources.ordering import in_time_order
from ringfence.training.history import History

CLEAN = "id,time,payer,payee,amount\np1,2026-03-04T12:00:00Z,007,Müller,1234.50\np2,2026-03-05T12:00:00Z,8,007,0.10\n"


def read(*paths, **mapping):
    problems = []
    reader = EventReader(Intake(CardHasher(b"key")), Rejections(problems.append), Mapping(**mapping))
    return [event for _, event in reader.in_time_order(paths)], problems


def saved(tmp_path, name, content):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return tmp_path / name


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "\ufeff" + CLEAN.replace("\n", "\r\n\r\n")),
        ("a.csv.gz", gzip.compress(CLEAN.encode())),
        ("a.csv.bz2", bz2.compress(CLEAN.encode())),
        ("a.txt.xz", lzma.compress(CLEAN.encode())),
        ("a.csv.zst", pa.compress(CLEAN.encode(), "zstd", asbytes=True)),
        ("a.csv", CLEAN + CLEAN.splitlines()[0]),
        ("a.csv", CLEAN.replace("id,time,payer,payee,amount", "TXN ID,Timestamp,orig_acct,BeneficiaryAccount,Amt")),
        ("a.csv", CLEAN.replace("id,time,payer,payee", "id,date,source,target")),
        ("a.csv", CLEAN.replace("time", "date,time").replace("T12:00:00Z", ",12:00")),
        ("a.csv", CLEAN.replace(",007", ',="007"').replace(",8,", ",8.0,").replace("0.10", "0.10000000000000003")),
        ("a.csv", "\n" * 40 + CLEAN),
        ("a.tsv", CLEAN.replace(",", "\t")),
        (
            "a.csv",
            "Export of March\n\nID;Time;Payer;Payee;Amount\np2;2026-03-05 13:00+01:00;8;007;0,10\n"
            "p1;2026-03-04 12:00;007;Müller;1.234,50\n",
        ),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, name, content):
    assert read(saved(tmp_path, name, content)) == read(saved(tmp_path, "clean.csv", CLEAN))


def test_every_format_reads_alike(tmp_path):
    expected = read(clean := saved(tmp_path, "clean.csv", CLEAN))
    assert [(event.payer, event.amount_minor) for event in expected[0]] == [("007", 123450), ("8", 10)]
    table = pd.read_csv(clean, dtype={"payer": str, "payee": str}, parse_dates=["time"])
    table.to_parquet(tmp_path / "a.parquet")
    table.to_json(tmp_path / "a.jsonl", orient="records", lines=True, date_format="iso")
    table.assign(time=table.time.dt.tz_localize(None)).to_excel(tmp_path / "a.xlsx", index=False)
    assert [read(tmp_path / f"a.{suffix}") for suffix in ("parquet", "jsonl", "xlsx")] == [expected] * 3


def test_written_amounts():
    generator = random.Random(0)
    for _ in range(300):
        minor, (thousands, point) = (
            generator.randrange(10 ** generator.randint(1, 12)),
            generator.choice([",.", ".,", " ,", "'."]),
        )
        text = f"{minor // 100:,}".replace(",", thousands) + f"{point}{minor % 100:02}"
        assert money.parse_amount(money.as_written(text, "EUR"), "EUR") == minor
    for text in ("1.200", "1,200"):
        with pytest.raises(InvalidInput, match="thousands or decimals"):
            money.as_written(text, "EUR")
    assert money.as_written("1.200", "KWD") == "1.200"


def test_a_bad_row_is_reported_with_its_line_and_no_card_number(tmp_path):
    events, problems = read(
        saved(tmp_path, "a.csv", CLEAN + "p3,4111111111111111,a,b,1\np4,2026-03-06,a,b,1,surplus\n")
    )
    assert len(events) == 2 and "4111111111111111" not in problems[0]
    assert "line 4: time" in problems[0] and "line 5: row" in problems[1]


def test_a_missing_column_is_named(tmp_path):
    with pytest.raises(RingfenceError, match="no column amount"):
        read(saved(tmp_path, "transactions.csv", "id,time,payer,payee\n1,2026-01-01,a,b\n"))


def test_twin_rows_with_no_id_are_two_payments(tmp_path):
    events, _ = read(saved(tmp_path, "a.csv", "time,payer,payee,amount\n" + "2026-01-01,a,b,5\n" * 2))
    assert len({event.id for event in events}) == 2


def test_ties_go_labels_then_links_then_payments(tmp_path):
    saved(tmp_path, "transactions.csv", "id,time,payer,payee,amount\n1,2026-01-01,a,b,5\n")
    saved(tmp_path, "links.csv", "time,account,kind,value\n2026-01-01,a,device,d\n")
    saved(tmp_path, "labels.csv", "reported_at,subject,id,fraud\n2026-01-01,account,a,yes\n")
    assert [type(event).__name__ for event in read(tmp_path)[0]] == ["Label", "Link", "Payment"]


def table(tmp_path, column, values, name="a.csv"):
    rows = [{"time": "2026-01-01", "payer": "a", "payee": "b", "amount": "1"} | {column: value} for value in values]
    pd.DataFrame(rows).rename_axis("id").to_csv(tmp_path / name)
    return tmp_path / name


@pytest.mark.parametrize(
    "pattern",
    ["%d/%m/%Y %H:%M", "%m/%d/%y %I:%M %p", "%d.%m.%Y %H.%M", "%Y/%m/%d %H:%M:%S.%f", "%d-%b-%y %H:%M", "%Y%m%d%H%M%S",
     "%B %d, %Y %H:%M", "%a, %d %b %Y %H:%M:%S %z", "%Y-%m-%d %H:%M %Z", "%y%m%d %H%M", "%d%b%Y:%H:%M:%S"],
)  # fmt: skip
def test_spelled_times(tmp_path, pattern):
    draw, zone = random.Random(0), ZoneInfo("Europe/Berlin")
    moments = sorted(datetime(1995, 1, 1, tzinfo=UTC) + timedelta(minutes=draw.randrange(10**7)) for _ in range(60))
    path = table(tmp_path, "time", [moment.astimezone(zone).strftime(pattern) for moment in moments])
    events, problems = read(path, timezone=None if "%z" in pattern.lower() else zone.key)
    assert ([clock.to_datetime(event.time) for event in events], problems) == (moments, [])


def test_numbers_as_times(tmp_path):
    for number in ("1772625600", "1772625600000", "1772625600000000", "46085.5"):
        assert clock.to_iso(read(table(tmp_path, "time", [number]))[0][0].time) == "2026-03-04T12:00:00Z"
    assert len(read(table(tmp_path, "time", ["46085", "86400"]))[1]) == 2


def test_a_zone_applies_to_typed_times_too(tmp_path):
    frame = pd.read_csv(saved(tmp_path, "clean.csv", CLEAN), parse_dates=["time"])
    frame.assign(time=frame.time.dt.tz_localize(None)).to_parquet(tmp_path / "a.parquet")
    assert clock.to_iso(read(tmp_path / "a.parquet", timezone="Asia/Tokyo")[0][0].time) == "2026-03-04T03:00:00Z"


def test_an_ambiguous_date_is_settled_by_a_later_row_or_the_option_or_else_stops(tmp_path):
    def first(values, **mapping):
        return clock.to_iso(read(table(tmp_path, "time", values), **mapping)[0][0].time)[:10]

    assert first(["03/04/2026"] * 200 + ["25/04/2026"]) == first(["03/04/2026"], dates="dmy") == "2026-04-03"
    assert first(["03/04/2026", "04/25/2026"]) == first(["2026|63"], dates="%Y|%j") == "2026-03-04"
    with pytest.raises(RingfenceError, match=r"column time: no row settles what 03/04/2026 means\. Add --dates dmy"):
        first(["03/04/2026", "05/04/2026"])
    with pytest.raises(RingfenceError, match="line 3 has day and month in another order"):
        first(["25/04/2026", "04/25/2026"])


def test_an_ambiguous_amount_is_settled_by_a_later_row_or_the_option_or_else_stops(tmp_path):
    def first(values, **mapping):
        return read(table(tmp_path, "amount", values), **mapping)[0][0]

    assert first(["1.200", "0,10"]).amount_minor == first(["1.200"], decimal=",").amount_minor == 120_000
    assert first(["1.200", "0.10"]).amount_minor == first(["1,200", "2.000.000"]).amount_minor == 120
    assert first(["1 234,50 €"]).compared == first(["EUR 1,234.50"]).compared == (123_450, "EUR")
    with pytest.raises(RingfenceError, match=r"column amount: no row settles .* --decimal"):
        first(["1.200", "15"])
    assert len(read(table(tmp_path, "amount", ["$5", "€5", "(5.00)", "5-"]))[1]) == 3


def test_a_mapping_names_the_rest(tmp_path):
    path = saved(tmp_path, "a.csv", "ref,when,von,an,betrag,name\np1,2026-03-04,007,8,5,Ann\n")
    (file := tmp_path / "m.toml").write_text('[columns]\nid = "ref"\ntime = "when"\npayer = "an"')
    mapping = mapping_from(file, ["payer=VON,payee=an", "amount=betrag"], ["currency=chf"], ["name"])
    ((_, payment),) = EventReader(Intake(CardHasher(b"key")), Rejections(pytest.fail), mapping).in_time_order([path])
    assert (payment.id, payment.payer, payment.compared, payment.attributes) == ("p1", "007", (500, "CHF"), {})


@pytest.mark.parametrize(
    ("header", "mapping", "message"),
    [
        ("id,time,payer,payee,amount", {"columns": {"device": "dev"}}, "--map: .* column 'dev'"),
        ("id,time,payer,payee,amount", {"columns": {"orig": "payer"}}, "orig: is no field"),
        ("sender,time,debtor,payee,amount", {}, "sender or debtor may be its payer.*--map payer="),
        ("id,time,account,counterparty,amount", {}, "which way the money went"),
    ],
)
def test_a_doubt_about_columns_stops_with_what_to_do(tmp_path, header, mapping, message):
    with pytest.raises(RingfenceError, match=message):
        read(saved(tmp_path, "a.csv", CLEAN.replace("id,time,payer,payee,amount", header)), **mapping)


def test_a_statement_has_both_directions(tmp_path):
    signed = "date;account;counterparty;amount\n2026-01-01;me;boss;1.000,50\n2026-01-02;me;;-20\n"
    worded = "date,account,counterparty,amount,direction\n2026-01-01,me,boss,1000.50,CR\n2026-01-02,me,,20,DR\n"
    sided = "date,account,counterparty,debit,credit\n2026-01-01,me,boss,0.00,1000.50\n2026-01-02,me,,20,\n"
    for content in (signed, worded, sided):
        events, _ = read(saved(tmp_path, "a.csv", content))
        assert [(p.payer, p.payee, p.amount_minor) for p in events] == [("boss", "me", 100_050), ("me", None, 2000)]


def test_a_label_in_a_column_comes_after_the_delay_and_is_no_attribute(tmp_path):
    (*payments, label), _ = read(table(tmp_path, "Class", ["0", "1", ""]))
    assert (label.id, label.fraud, label.time - payments[1].time) == ("1", True, 7 * clock.DAY)
    assert [payment.attributes for payment in payments] == [{}] * 3
    assert read(table(tmp_path, "class", ["gold"]))[0][0].attributes == {"class": "gold"}


def test_no_row_is_lost_without_a_word(tmp_path):
    rows = 'p3,2026-03-06,a,"b,1\np4,2026-03-06,a,"b",1\np5,2026-03-06,a,b,1,EUR\np6,2026-03-06,a,b,12'
    events, problems = read(saved(tmp_path, "a.csv", CLEAN.replace("amount", "amount,currency") + rows))
    assert [event.id for event in events] == ["p1", "p2", "p5"]
    assert "line 4: row: has a stray" in problems[0] and "up to 5" in problems[0]
    assert "line 7: row: is cut off" in problems[1]


def test_every_sheet_and_every_file_of_an_archive_is_read(tmp_path):
    frame = pd.read_csv(clean := saved(tmp_path, "clean.csv", CLEAN), dtype=str)
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        for name, part in (("Notes", pd.DataFrame({"About": ["March"]})), ("One", frame[:1]), ("Two", frame[1:])):
            part.to_excel(book, sheet_name=name, index=False)
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("march/one.csv", frame[:1].to_csv(index=False))
        archive.writestr("march/two.parquet", frame[1:].to_parquet(index=True))
    assert read(tmp_path / "a.xlsx") == read(tmp_path / "a.zip") == read(clean)


def test_json_may_nest_and_gain_fields_but_not_without_end(tmp_path):
    row = {"time": "2026-01-01", "from": {"iban": "a"}, "payee": "b", "amount": 1}
    lines = [json.dumps(row)] * 150 + [json.dumps(row | {"deviceId": "d"}), '{"a":' * 50_000]
    events, problems = read(saved(tmp_path, "a.jsonl", "\n".join(lines)))
    assert (events[-1].payer, events[-1].device) == ("a", "d") and "line 152" in problems[0]


def test_rates_value_the_payments_beside_them(tmp_path):
    saved(tmp_path, "rates.csv", "date;currency;per_base\n2025-12-31;USD;1,25\n2025-12-31;CHF;0\n")
    table(tmp_path, "currency", ["USD", "EUR", "GBP"], "transactions.csv")
    events, problems = read(tmp_path, constants={"base": "EUR"})
    assert [(*event.compared, event.unrated) for event in events] == [
        (80, "EUR", False),
        (100, "EUR", False),
        (100, "GBP", True),
    ]
    assert "line 3: per_base" in problems[0]


def test_sorting_on_disk_is_sorting_in_memory(bank):
    reader = EventReader(Intake(CardHasher(b"key")), Rejections(pytest.fail))
    events = list(reader.in_file_order([bank / "live"]))
    assert len(events) > 2200 and list(in_time_order(events, 1100)) == list(in_time_order(events))


def test_no_card_number_is_kept_or_shown(tmp_path):
    card = "4111111111111111"
    lines = ["id,time,payer,payee,amount,message,extra", f"{card},2026-01-01,{card},b,1,use {card},{card}"]
    lines += [f"x,2026-01-01,a,b,1 {card}x,,", f"{card},2026-01-01,{card},b,2,,"]
    events, problems = read(path := saved(tmp_path, "a.csv", "\n".join(lines)))
    with pytest.raises(RingfenceError) as headless:
        read(saved(tmp_path, "b.csv", f"{card},2026-01-01,a,b,1"))
    assert problems and card not in str([*map(encode_event, events), problems, headless.value])
    history = History(path)
    (shown,) = history.payments([1]).values()
    assert shown.id == shown.payer == history.shown(card) not in (card, CardHasher(b"backtest").token(card))


PACS_008 = """<Document xmlns="urn:iso:std:iso:20022:tech:xsd:pacs.008.001.08"><FIToFICstmrCdtTrf>
<GrpHdr><CreDtTm>2026-03-04T13:00:00+01:00</CreDtTm></GrpHdr>
<CdtTrfTxInf><PmtId><EndToEndId>NOTPROVIDED</EndToEndId><TxId>T1</TxId></PmtId>
  <IntrBkSttlmAmt Ccy="EUR">1.200</IntrBkSttlmAmt>
  <DbtrAcct><Id><Othr><Id>007</Id></Othr></Id></DbtrAcct>
  <DbtrAgt><FinInstnId><BICFI>AAAADEFFXXX</BICFI></FinInstnId></DbtrAgt>
  <CdtrAgt><FinInstnId><BICFI>BBBBDEFF</BICFI></FinInstnId></CdtrAgt>
  <CdtrAcct><Id><IBAN>DE89370400440532013000</IBAN></Id></CdtrAcct>
  <RmtInf><Ustrd>Tom &amp;</Ustrd><Ustrd>Jerry</Ustrd></RmtInf></CdtTrfTxInf>
<CdtTrfTxInf><PmtId><TxId>T2</TxId></PmtId></CdtTrfTxInf>
</FIToFICstmrCdtTrf></Document>"""
PACS_002 = """<p:Document xmlns:p="urn:iso:std:iso:20022:tech:xsd:pacs.002.001.10"><p:FIToFIPmtStsRpt>
<p:GrpHdr><p:CreDtTm>2026-03-04T12:00:05Z</p:CreDtTm></p:GrpHdr>
<p:TxInfAndSts><p:OrgnlTxId>T1</p:OrgnlTxId><p:TxSts>PDNG</p:TxSts></p:TxInfAndSts>
<p:TxInfAndSts><p:OrgnlTxId>T1</p:OrgnlTxId><p:TxSts>RJCT</p:TxSts></p:TxInfAndSts>
</p:FIToFIPmtStsRpt></p:Document>"""


def test_iso_20022(tmp_path):
    (payment, outcome), (problem,) = read(saved(tmp_path, "a.xml", PACS_008), saved(tmp_path, "b.xml", PACS_002))
    assert (payment.payer, payment.payee, payment.compared) == ("AAAADEFF:007", "DE89370400440532013000", (120, "EUR"))
    assert (payment.message, payment.attributes["payee_bank"]) == ("Tom & Jerry", "BBBBDEFF")
    assert (outcome.id, outcome.status, outcome.time - payment.time) == (payment.id, "declined", 5 * clock.SECOND)
    assert "a.xml, line 10: amount" in problem


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>', "document type"),
        ("<a>" * 100, "nested"),
        (PACS_008[:300], "is not XML"),
        ("<Document><BkToCstmrStmt/></Document>", "no pacs.008"),
    ],
)
def test_xml_that_cannot_be_taken_is_refused_with_its_cause(tmp_path, content, cause):
    with pytest.raises(RingfenceError, match=cause):
        read(saved(tmp_path, "a.xml", content))
