import gzip
import random

import pandas as pd
import pytest

from ringfence.core import money
from ringfence.core.cards import CardHasher
from ringfence.core.errors import InvalidInput, RingfenceError
from ringfence.core.intake import Intake
from ringfence.sources.folder import EventReader, Rejections

CLEAN = "id,time,payer,payee,amount\np1,2026-03-04T12:00:00Z,007,Müller,1234.50\np2,2026-03-05T12:00:00Z,8,007,0.10\n"


def read(*paths):
    problems = []
    reader = EventReader(Intake(CardHasher(b"key")), Rejections(problems.append))
    return [event for _, event in reader.in_time_order(paths)], problems


def saved(tmp_path, name, content):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return tmp_path / name


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "\ufeff" + CLEAN.replace("\n", "\r\n\r\n")),
        ("a.csv.gz", gzip.compress(CLEAN.encode())),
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
