import csv
import json
import random
import sqlite3
from contextlib import closing

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from reading import LONG, read_sets, reading_of, refusal, saved, sets_of

from peerd.errors import InputError
from peerd.readers.options import ReadOptions
from peerd.readers.table import arrow as arrow_tables
from peerd.readers.text import lines

FORMATS = ["csv", "tsv", "parquet", "jsonl", "xlsx", "db"]


def save_table(folder, suffix, header, rows):
    path = folder / f"table.{suffix}"
    records = [dict(zip(header, row, strict=True)) for row in rows]
    if suffix in ("csv", "tsv"):
        with path.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file, delimiter="," if suffix == "csv" else "\t").writerows([header, *rows])
    elif suffix == "parquet":
        pq.write_table(pa.Table.from_pylist(records), path)
    elif suffix == "jsonl":
        path.write_text("".join(json.dumps({k: v for k, v in r.items() if v is not None}) + "\n" for r in records))
    elif suffix == "xlsx":
        save_book(path, {"Sales": [header, *rows]})
    else:
        with closing(sqlite3.connect(path)) as database, database:
            database.execute(f"CREATE TABLE sales ({', '.join(map(json.dumps, header))})")
            database.executemany(f"INSERT INTO sales VALUES ({', '.join('?' * len(header))})", rows)
    return path


def save_book(path, sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    for name in "FIRST_BYTES", "CHUNK_BYTES":
        monkeypatch.setattr(lines, name, 2048)
    monkeypatch.setattr(arrow_tables, "rows_per_batch", lambda columns: 64)


@pytest.mark.parametrize("suffix", FORMATS)
def test_long_with_every_option(tmp_path, suffix):
    chance = random.Random(0)
    items = ["007", "7", "NA", "é", "e\u0301 ", 'a, "b"', None]
    rows = [
        [chance.choice("NS"), chance.randrange(30), chance.choice(items), chance.randrange(-1, 4), chance.random() * 10]
        for _ in range(300)
    ]
    wanted = {"N": {}, "S": {}}
    for shop, basket, item, quantity, price in rows:
        if item and quantity > 0 and price < 8:
            wanted[shop].setdefault(basket, set()).add(item.replace("e\u0301 ", "é"))
    path = save_table(tmp_path, suffix, ["Shop", "ID ", "Item", "Qty", "Unit Price"], rows)
    reading = reading_of(path, **LONG, site_column="shop", quantity_column="qty", where='"unit price" < 8')
    assert {site: sets_of(part) for site, part in reading.by_site().items()} == {
        shop: list(baskets.values()) for shop, baskets in wanted.items()
    }
    assert reading.skipped["with no item"] == sum(row[2] is None for row in rows)
    assert not reading.warnings
    returns = sum(row[3] <= 0 and row[2] is not None for row in rows)
    assert f"in {returns} rows" in reading_of(path, **LONG).warnings[0]


@pytest.mark.parametrize("seed", range(6))
def test_any_columns_of_rows_of_any_length(tmp_path, seed):
    chance = random.Random(seed)
    cells = ["", "a", " b ", "c" * 61, "d" * 64, "e" * 130, 'f"', "g,\nh"]
    rows = [[str(n), *chance.choices(cells, [9, 9, 9, 3, 3, 3, 1, 1], k=chance.randrange(6))] for n in range(400)]
    path = save_table(tmp_path, "csv", "012345", [])
    with path.open("a", newline="") as file:
        csv.writer(file).writerows(rows)
    wanted = [{row[seed].strip()} for row in rows if len(row) > seed and row[seed]]
    if seed:
        assert read_sets(path, basket_column="0", item_column=str(seed)) == wanted
    else:
        assert read_sets(path, layout="table") == [{f"{n}={c.strip()}" for n, c in enumerate(row) if c} for row in rows]


@pytest.mark.parametrize("suffix", FORMATS)
def test_wide_and_table(tmp_path, suffix):
    path = save_table(
        tmp_path, suffix, ["id", "tea", "jam"], [["a", 2, None], ["b", 0, -1.0], ["c", 1, 0.5], ["a", 0, 1.0]]
    )
    assert read_sets(path, layout="wide", basket_column="id") == [{"tea", "jam"}, set(), {"tea", "jam"}]
    assert read_sets(path, layout="table", where="id = 'a' and tea = 2") == [{"id=a", "tea=2"}]
    assert "--layout wide" in refusal(path, basket_column="id")
    assert "'a' in the column 'id'" in refusal(path, layout="wide")
    assert "--item-column" in refusal(path)


@pytest.mark.parametrize("suffix", FORMATS)
def test_one_hot_tables_need_no_option(tmp_path, suffix):
    path = save_table(tmp_path, suffix, ["tea", "jam"], [[1, True], [0, False], [None, True]])
    assert read_sets(path) == [{"tea", "jam"}, set(), {"jam"}]


@pytest.mark.parametrize(
    ("suffix", "place"), [("csv", "line 202"), ("xlsx", "row 202"), ("jsonl", "line 201"), ("parquet", "row 201")]
)
def test_an_item_without_a_basket_names_its_line(tmp_path, suffix, place):
    path = save_table(tmp_path, suffix, ["id", "item"], [[1, "some long item name"]] * 200 + [[None, "b"]])
    assert f"{place} has an item and no basket id" in refusal(path, **LONG)
    assert len(read_sets(path, **LONG, where="id is not null")) == 1


@pytest.mark.parametrize(
    "text",
    [
        "\n" * 250 + "id,item,qty\n1,a,1\n2,b,1\n1,c,2\n",
        "Sales, March\n\nid,item,qty\n1,a,1\n2,b,1\n1,c,2\n",
        "Exported:;today\nBy:;Ann\n\nQTY;ITEM ;Id;\n1,5;a;1;\n;;;\n1;b;2;\n1.000;c;1;\n(1);d;1;\n2-;d;2\n−1;d;2\n",
        "id,item,qty\n,,pcs\n1,a,1\nid,item,qty\n2,b,1\n1,c,1e0\nTotal,,3\n",
        "id,item,qty\n1,a,1\n2,b,1\n1,c,1\nGrand Total,3 items,3\n",
    ],
)
def test_long_files_as_people_save_them(tmp_path, text):
    for name in "sales.csv", "sales.txt":
        assert read_sets(saved(tmp_path, name, text), **LONG, quantity_column="qty") == [{"a", "c"}, {"b"}]


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("Sales,,\n\na,b,c\n1,0,1\n\n0,0,0\n,,\n,,\n", {}),
        ("Exported:,today\n\na,b,c\n1,0,1\n0,0,0\n", {}),
        (",a,b,c\n7,True,False,TRUE\n8,False,False,False\n", {}),
        ("a,b,c\n1.0E+00,0.0E+00,1\n0,0,0\n", {}),
        ("a,b,c\nx,no,2\n0,NA,-\n", {"layout": "wide"}),
        ("a;b;c\nWAHR;FALSCH;WAHR\nFALSCH;FALSCH;FALSCH\n", {}),
        ("id,a,b,c,Total\nx,2,,1,3\ny,,,,0\nTotal,2,,1,3\n", {"layout": "wide", "basket_column": "id"}),
        ("a;b;c;\n1,0;;1;\n;;;\n", {}),
        ("id,a,b,c\nx,2,0,1\ny,0,0,0\nTotal,2,0,1\n", {"layout": "wide", "basket_column": "id"}),
    ],
)
def test_wide_files_as_people_save_them(tmp_path, text, options):
    assert read_sets(saved(tmp_path, "wide.csv", text), **options) == [{"a", "c"}, set()]


@pytest.mark.parametrize(
    ("text", "options", "words"),
    [
        ("id,thing\n1,a\n", LONG, "no column 'item'. The columns are 'id', 'thing'"),
        ("id,item,item\n1,a,b\n", LONG, "2 columns are named 'item'"),
        ("id,item\n1,a\n2,nuts, salted\n", LONG, "line 3: the row has more fields"),
        ('id,item\n1,a\n2,"b\n3,c\n', LONG, "line 3: a quote"),
        ("id,item,n\n1,a,1\n2,b,some\n", {**LONG, "quantity_column": "n"}, "line 3: 'some' in the column 'n'"),
        ("id,item,s\n1,a,\n", {**LONG, "site_column": "s"}, "line 2 has an item and no site"),
        ("id,item\n1,a\n", {"item_column": "item"}, "needs --basket-column"),
        ("id,item\n1,a\n", {**LONG, "sheet": "x"}, "--sheet is for a workbook"),
        ("a,b\n" + "1,0\n" * 2000 + "3,0\n", {}, "line 2002: '3'"),
        ("a,b\n-,-\n" + "1,0\n" * 9, {}, "line 2: '-'"),
        ("a,b,\n1,0,1\n", {"layout": "wide"}, "column 3 has a value and no name"),
        ("1,0,1\n0,1,1\n", {}, "should name the columns"),
        ("id,item,p\n1,a,2\n1,b,#REF!\n", {**LONG, "where": "p > 1"}, "line 3: '#REF!'"),
        ('id,item,p\n1,a,"1,234"\n', {**LONG, "where": "p > 1"}, "line 2: '1,234'"),
        ("id;item;p\n1;a;999\n1;b;1.234\n", {**LONG, "where": "p > 1"}, "line 3: '1.234'"),
        ("id,item\n1,a\n5.36365E+11,b\n", LONG, "line 3: '5.36365E+11' in the column 'id' was rounded"),
        ("id;item\n1;4,00638E+12\n", LONG, "line 2: '4,00638E+12' in the column 'item' was rounded"),
        ("id,item\n1,a\nNULL,b\n", LONG, "line 3 has an item and no basket id, only 'NULL',"),
        ("id,item\n1,a\n", {**LONG, "where": "price > 1"}, "The columns are 'id', 'item'"),
        ("id,item\n1,a\n", {**LONG, "where": "id = = 1"}, "--where failed"),
    ],
)
def test_refusals_name_the_cause(tmp_path, text, options, words):
    assert words in refusal(saved(tmp_path, "bad.csv", text), **options)


@pytest.mark.parametrize(
    ("condition", "items"),
    [
        ("price > 9", "b"),
        ("price IS NULL", "c"),
        ("zip = '01'", "a"),
        ("day >= '2024-02-01'", "bc"),
        ("hour(day) = 9", "a"),
        ("paid", "ac"),
        ("id LIKE '1%' AND item <> 'price'", "ab"),
        ("weight < 0.1", "ac"),
    ],
)
def test_where_sees_typed_columns(tmp_path, condition, items):
    text = """id;item;price;zip;day;paid;weight
1;a;2,5;01;31/01/2024 09:30;true;0.05
10;b;10;1;01/02/2024 10:00;FALSE;12
2;c;n/a;2;02/02/2024 11:00;True;1e-2
"""
    assert read_sets(saved(tmp_path, "t.csv", text), **LONG, where=condition) == [{item} for item in items]


@pytest.mark.parametrize(
    ("low", "high"), [("999.5", "1,234.5"), ("999,5", "1.234,5"), ("-1\xa0000", "1 234,5"), ("999", "+1'234.5")]
)
def test_where_reads_grouped_thousands(tmp_path, low, high):
    path = saved(tmp_path, "t.csv", f"id;item;price\n1;a;{low}\n2;b;{high}\n")
    assert read_sets(path, **LONG, where="price = 1234.5") == [{"b"}]
    assert read_sets(path, **LONG, where="price < 1000") == [{"a"}]


def test_where_cannot_read_other_files(tmp_path):
    path = saved(tmp_path, "t.csv", "id,item\n1,a\n")
    assert "--where failed" in refusal(path, **LONG, where=f"item IN (SELECT item FROM read_csv('{path}'))")


def test_the_most_frequent_label_wins(tmp_path):
    path = saved(tmp_path, "t.csv", "id,item,name\n1,7,damaged\n2,7,Mug\n3,7,Mug \n3,8,\n4,7,\n")
    assert reading_of(path, **LONG, label_column="name").baskets.labels == {"7": "Mug"}


def test_a_basket_file_with_a_site_column(tmp_path):
    reading = reading_of(saved(tmp_path, "t.csv", "shop,1,2\nN,a,b\nS,b\nS,,\n"), layout="baskets", site_column="shop")
    assert {site: sets_of(part) for site, part in reading.by_site().items()} == {"N": [{"a", "b"}], "S": [{"b"}]}


@pytest.mark.parametrize(("name", "text"), [("e.csv", ""), ("e.csv", "id,item\n"), ("e.jsonl", "\n")])
def test_an_empty_site(tmp_path, name, text):
    assert read_sets(saved(tmp_path, name, text), **LONG, where="item = 'a'") == []


def test_json_lines(tmp_path):
    text = '\ufeff{"n": 1, "items": [7, "7", 90071992547409920001, null]}\r\n\r\n{"items": []}\n{}\n{"items": ["a"]}'
    assert read_sets(saved(tmp_path, "b [1].jsonl", text)) == [{"7", "90071992547409920001"}, {"a"}]
    assert read_sets(saved(tmp_path, "b.jsonl", '["a", 1]\n["b"]\n')) == [{"a", "1"}, {"b"}]
    assert "several ways" in refusal(
        saved(tmp_path, "k.jsonl", '{"id": 1, "item": "a"}\n{"id": 1, "Item": "b"}'), **LONG
    )
    late_key = '{"a": 1}\n' * 1000 + '{"it\'s": true}\n'
    assert read_sets(saved(tmp_path, "w.jsonl", late_key))[-2:] == [{"a"}, {"it's"}]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (b'{"items": ["a"]}\n\n{"items": ["b"\n', "line 3"),
        (b'{"items": ["a"]}\n{"items": "b"}\n', "line 2"),
        (b'{"items": [{"sku": 1}]}\n', "nested"),
        (b'{"items": ["a", ["b"]]}\n', "nested"),
        (b'{"items": ["\xe4"]}\n', "--encoding"),
        (b'[{"id": 1}, {"id": 2}]', "list of objects"),
        (b'{"a": ["x"], "b": ["y"]}\n', "--item-column"),
    ],
)
def test_bad_json_lines(tmp_path, text, words):
    assert words in refusal(saved(tmp_path, "b.jsonl", text))


@pytest.mark.parametrize(("suffix", "words"), [("parquet", "Parquet"), ("xlsx", "workbook"), ("db", "SQLite")])
def test_a_truncated_file(tmp_path, suffix, words):
    path = save_table(tmp_path, suffix, ["id", "item"], [[1, "a"]])
    path.write_bytes(path.read_bytes()[:200])
    assert words in refusal(path, **LONG)


def test_sheets(tmp_path):
    table = [[], [None, "Sales"], [], [None, "id", "item"], [None, 1, 85123], [], [None, 1, "85123A"], [None, 2.0, 7]]
    book = save_book(tmp_path / "one.xlsx", {"Notes": [["by", "Ann"]], "Data": table, "Blank": []})
    assert read_sets(book, **LONG) == [{"85123", "85123A"}, {"7"}]
    assert "row 4" in str(reading_of(book, **LONG).summary)
    book = save_book(tmp_path / "two.xlsx", {"2010": table, "2011": [["id", "item"], [1, "x"]]})
    assert "'2010', '2011' all hold data" in refusal(book, **LONG)
    assert read_sets(book, **LONG, sheet="2011") == read_sets(book, **LONG, sheet="2") == [{"x"}]
    assert "no sheet" in refusal(book, **LONG, sheet="2012")
    book = save_book(tmp_path / "ragged.xlsx", {"Baskets": [["a"], [], ["a", "b", "c"]]})
    assert read_sets(book, layout="baskets") == [{"a"}, {"a", "b", "c"}]
    book = save_book(tmp_path / "titled.xlsx", {"Baskets": [["March"], [], *[["a", "b"]] * 10]})
    assert "--skip-lines 2 " in refusal(book, layout="baskets")
    assert read_sets(book, layout="baskets", skip_lines=2) == [{"a", "b"}] * 10


@pytest.mark.parametrize(
    "options",
    [
        {"layout": "tall"},
        {"layout": "long"},
        {"separator": "::"},
        {"separator": 5},
        {"skip_lines": "2"},
        {"header": 0},
        {"encoding": "nonsense"},
        {"quantity_column": "n"},
        {"roll_up": "category"},
        {"products": "p.csv"},
        {"layout": "wide", "item_column": "a"},
    ],
)
def test_options_that_cannot_work(options):
    with pytest.raises(InputError, match="--"):
        ReadOptions(**options)
