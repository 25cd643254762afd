"""Ids, kept columns, customers and values."""

import random
from collections import Counter
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal

import pyarrow as pa
import pytest
from reading import LONG, reading_of, records_of, refusal, saved

import peerd
from peerd.errors import InputError


def table_of(folder, cells, separator=";"):
    """A basket for each cell of the column x. A list of text makes a CSV file."""
    if isinstance(cells, pa.Array):
        return pa.table({"id": range(len(cells)), "item": ["tea"] * len(cells), "x": cells})
    rows = [("id", "item", "x"), *((str(row), "tea", f'"{cell}"') for row, cell in enumerate(cells))]
    return saved(folder, "t.csv", "".join(separator.join(row) + "\n" for row in rows))


def amounts_of(source, **options):
    baskets = reading_of(source, **LONG, value_column="x", **options).baskets
    return [{name: amount for name, _, amount in record.items} for record in records_of(baskets)]


def test_ids_are_kept_only_when_asked_for(tmp_path):
    path = saved(tmp_path, "t.csv", "till,id,item\n1, 007 ,a\n2,007,a\n1,e\u0301,b\n1,007,c\n")
    options = {"basket_column": ["id", "till"], "item_column": "item"}
    assert reading_of(path, **options, keep_ids=True).baskets.ids.tolist() == ["007\x1f1", "007\x1f2", "é\x1f1"]
    assert reading_of(path, **options).baskets.ids is None
    assert reading_of(path, layout="table", keep_ids=True).baskets.ids is None


NUMBERS = ["12.5", "-1234", "0", "", "0.0000001"]
TIMES = ["2024-03-31", "2024-04-01T09:30:00", "", "2024-04-02T10:00:00.25"]
MOMENTS = [datetime(2024, 3, 31), datetime(2024, 4, 1, 9, 30), None, datetime(2024, 4, 2, 10, 0, 0, 250_000)]
EAST = timezone(timedelta(hours=2))


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["12.50", "-1234.0", "-0.00", "NULL", "1e-7"], NUMBERS),
        (["+12,50", "-1.234,00", "0", "", "0,0000001"], NUMBERS),
        (["12,5", "-1234", "0", "NaN", "1,0E-07"], NUMBERS),
        (pa.array([12.5, -1234, -0.0, float("nan"), 1e-7]), NUMBERS),
        (pa.array([12.5, -1234, 0, None, 1e-7], pa.float32()), NUMBERS),
        (pa.array([Decimal("12.50"), -1234, 0, None, Decimal("1e-7")], pa.decimal128(20, 8)), NUMBERS),
        (pa.array(["12.50", "-1234", "0", None, ".0000001"]).dictionary_encode(), NUMBERS),
        (["2024-03-31", "2024-04-01 09:30", "", "2024-04-02T10:00:00.250"], TIMES),
        (["31.03.2024 00:00", "01.04.2024 09:30", "", "02.04.2024 10:00:00,25"], TIMES),
        (["3/31/24", "4/1/24 9:30 AM", "NULL", "4/2/24 12:00:00.25 +02:00"], TIMES),
        (pa.array(MOMENTS, pa.timestamp("ns")), TIMES),
        (pa.array([moment and moment.replace(tzinfo=UTC).astimezone(EAST) for moment in MOMENTS]), TIMES),
        (pa.array([date(2024, 3, 31), None]), ["2024-03-31", ""]),
        (pa.array([time(9, 30), None]), ["09:30:00", ""]),
        (["TRUE", "False", ""], ["true", "false", ""]),
        (["WAHR", "FALSCH"], ["true", "false"]),
        (pa.array([True, False, None]), ["true", "false", ""]),
        (pa.nulls(2), ["", ""]),
        (["NA", "NULL", "\\N", "None"], ["NA", "", "", "None"]),
        (["007", "12", "1.50"], None),
        (["250.00", "250.0", "V10.1"], None),
        (["1.2.3", "1.2.10"], None),
        (["12-34-56", "10-11-12"], None),
        (["12345678901234567890123", "1"], None),
        (pa.array([2**63 - 1, 100]), [str(2**63 - 1), "100"]),
    ],
)
def test_a_kept_column_has_one_spelling(tmp_path, cells, expected):
    kept = reading_of(table_of(tmp_path, cells), **LONG, keep_column=" X ").baskets.columns["x"]
    assert [kept.text(row) for row in range(len(cells))] == (expected or cells)
    assert kept.texts[0] == "" and len(set(kept.texts.tolist())) == len(kept.texts)


@pytest.mark.parametrize("cells", [["17850.0", "NULL", "007"], ["17850", "", "007"]])
def test_a_customer_is_text(tmp_path, cells):
    baskets = reading_of(table_of(tmp_path, cells), **LONG, customer_column="x").baskets
    assert [record.customer for record in records_of(baskets)] == ["17850", "", "007"]


@pytest.mark.parametrize("option", ["keep_column", "customer_column"])
def test_a_baskets_rows_must_agree(tmp_path, option):
    text = "id,item,x\n1,a,\n2,a,south\n1,b,north\n1,c,\n"
    first = records_of(reading_of(saved(tmp_path, "t.csv", text), **LONG, **{option: "x"}).baskets)[0]
    assert (first.customer or first.columns[0][1]) == "north"
    said = refusal(saved(tmp_path, "t.csv", text + "1,d,west\n"), **LONG, **{option: "x"})
    assert "line 6: the column 'x' holds 'west', and 'north' on line 4" in said


@pytest.mark.parametrize(("layout", "items"), [("table", {"a=1", "b=0"}), ("wide", {"a"}), ("baskets", {"1", "0"})])
def test_stored_columns_are_not_items(tmp_path, layout, items):
    path = saved(tmp_path, "t.csv", "a,store,b,who\n1,north,0,ann\n")
    (record,) = records_of(reading_of(path, layout=layout, keep_column="store", customer_column="who").baskets)
    assert ({item[0] for item in record.items}, record.columns, record.customer) == (
        items,
        (("store", "north"),),
        "ann",
    )


@pytest.mark.parametrize(
    "cells",
    [
        ["1234.56", "-0.07", "", "0.0000005", "99999999999.123456"],
        ["1.234,56", "-0,07", "NULL", "0,0000014", "99 999 999 999,123456"],
        pa.array([*map(Decimal, ["1234.56", "-0.07", "0", "0.000001", "99999999999.123456"])]),
        pa.array([1234.56, -0.07, float("nan"), 0.00000099]),
        *(["1,234.56", negative, "-"] for negative in ("(0.07)", "0.07-", "−0.07")),
        pa.array([1234.56, -0.07, None], pa.float32()),
    ],
)
def test_values_are_exact(tmp_path, cells):
    expected = [1_234_560_000, -70_000, 0, 1, 99_999_999_999_123_456]
    assert [basket["tea"] for basket in amounts_of(table_of(tmp_path, cells))] == expected[: len(cells)]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1", "1,234"], "line 3: '1,234' in the column 'x' could have decimals or thousands"),
        (["1", "$2"], "line 3: '$2' in the column 'x' is not a number"),
        (["1.5", "1,5"], "not all written in one way"),
        (["1", "1e12"], "line 3: '1e12' in the column 'x' is too large"),
        (pa.array([1, float("inf")]), "row 2: 'inf' in the column 'x' is not a number"),
    ],
)
def test_unclear_values_are_refused(tmp_path, cells, message):
    assert message in refusal(table_of(tmp_path, cells), **LONG, value_column="x")


def test_the_decimal_mark_settles_an_unclear_value(tmp_path):
    path = table_of(tmp_path, ["1,234"], ",")
    assert [amounts_of(path, decimal_mark=mark)[0]["tea"] for mark in ",."] == [1_234_000, 1_234_000_000]
    assert "'1.5' in the column 'x' is not a number" in refusal(
        table_of(tmp_path, ["1.5"]), **LONG, value_column="x", decimal_mark=","
    )


def test_values_of_repeated_and_merged_items_add_up(tmp_path):
    chance = random.Random(0)
    rows = [(chance.randrange(30), chance.choice("abcde"), chance.randint(-500, 500)) for _ in range(300)]
    expected = {}
    for basket, item, cents in rows:
        expected.setdefault(basket, Counter())[dict.fromkeys("abc", "food").get(item, item)] += cents * 10_000
    path = saved(tmp_path, "t.csv", "id,item,x\n" + "".join(f"{b},{i},{cents / 100}\n" for b, i, cents in rows))
    products = saved(tmp_path, "p.csv", "item,kind\nb,food\nc,food\n")
    found = amounts_of(path, aliases={"a": "b"}, products=products, roll_up="kind")
    assert found == list(map(dict, expected.values()))
    assert "add up to" in refusal(saved(tmp_path, "t.csv", "id,item,x\n" + "1,a,9e11\n" * 30), **LONG, value_column="x")


def test_options_that_cannot_apply_are_refused():
    with pytest.raises(InputError, match="keep_column is for `peerd ingest`"):
        peerd.mine([["a"]], min_count=1, keep_column="store")
    assert "one row per item" in refusal([["a"]], value_column="x")
    assert "already baskets" in refusal([["a"]], keep_column="x")


def test_the_home_of_an_unknown_user_is_a_plain_path():
    assert refusal("~no-such-user/x.dat").endswith("no such file")
