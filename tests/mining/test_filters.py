import random
from dataclasses import replace
from datetime import date, datetime
from decimal import Decimal

import duckdb
import numpy as np
import pytest

from peerd.errors import InputError
from peerd.mining.baskets import Baskets
from peerd.mining.cells import Cells
from peerd.mining.filters import MAX_DEPTH, MAX_VALUES, Condition, Literal
from peerd.mining.roll_up import RollUp
from peerd.mining.rows import Rows
from peerd.mining.selection import Selection
from peerd.mining.texts import Texts
from peerd.readers.conditions import parse_condition
from peerd.readers.items.lookups import read_labels, read_roll_up
from peerd.readers.options import ReadOptions
from peerd.readers.read import read

TIMES = ["'2024-03-01'", "'2024-03-01 09:30'", "'2024-03-01T00:00:00'", "DATE '2024-02-29'", "'2024-3-2'"]
# Each column's SQL type, its values, and the literals to compare it with.
COLUMNS = {
    "n": ("BIGINT", [-3, 0, 9, 10, 2**53, 2**53 + 1], ["-3", "9", "9.5", "10", str(2**53 + 1), str(10**22)]),
    "price": ("DECIMAL(9,2)", list(map(Decimal, ["0.1", "2.5", "-1.25", "10"])), ["0.10", "2.50", "-1.25", "1e1"]),
    "Its Name": ("VARCHAR", ["web", "Web", "it's", "é", "007", "z"], ["'web'", "'it''s'", "'é'", "'007'", "''"]),
    "day": ("TIMESTAMP", [date(2024, 2, 29), date(2024, 3, 1), datetime(2024, 3, 1, 9, 30), date(2024, 3, 2)], TIMES),
    "paid": ("BOOLEAN", ["true", "false"], ["true", "FALSE"]),
}


def baskets_with(**columns):
    size = len(next(iter(columns.values())))
    kept = {}
    for name, values in columns.items():
        cells = ["" if value is None else str(value) for value in values]
        texts = list(dict.fromkeys(["", *cells]))
        kept[name] = Cells(np.array([texts.index(cell) for cell in cells], np.uint32), Texts.of(texts))
    return Baskets(Rows.of([[b] for b in range(size)]), list(map(str, range(size))), columns=kept)


def selected(text, baskets):
    return Selection(where=parse_condition(text)).apply(baskets).rows.values.tolist()


def random_condition(rng, depth):
    if depth and rng.random() < 0.7:
        left, right = random_condition(rng, depth - 1), random_condition(rng, depth - 1)
        return rng.choice([f"NOT ({left})", f"({left}) AND ({right})", f"{left} OR {right}"])
    name = rng.choice(list(COLUMNS))
    column, (a, b) = f'"{rng.choice([name, name.upper()])}"', rng.choices(COLUMNS[name][2], k=2)
    operator, negation = rng.choice(["=", "!=", "<>", "<", "<=", ">", ">="]), rng.choice(["", "NOT"])
    tests = [f"{operator} {a}", f"{negation} IN ({a}, {b})", f"{negation} BETWEEN {a} AND {b}", f"IS {negation} NULL"]
    return rng.choice([*(f"{column} {test}" for test in tests), f"{a} {operator} {column}", "paid"])


def test_random_conditions_select_what_duckdb_selects():
    rng = random.Random(1)
    columns = {name: rng.choices([None, *values], k=60) for name, (_, values, _) in COLUMNS.items()}
    baskets, database = baskets_with(**columns), duckdb.connect()
    declared = ", ".join(f'"{name}" {kind}' for name, (kind, _, _) in COLUMNS.items())
    database.execute(f"CREATE TABLE t (b INT, {declared})")
    database.executemany(
        "INSERT INTO t VALUES (?, ?, ?, ?, ?, ?)", list(zip(range(60), *columns.values(), strict=True))
    )
    for _ in range(60):
        text = random_condition(rng, 3)
        condition = parse_condition(text)
        for spelling in text, str(condition):
            expected = [b for (b,) in database.execute(f"FROM t SELECT b WHERE {spelling} ORDER BY b").fetchall()]
            assert np.flatnonzero(condition.matches(baskets)).tolist() == expected, spelling
        pieces = [condition.select(baskets.slice(start, start + 7)) for start in range(0, 60, 7)]
        assert [b for piece in pieces for b in piece.rows.values.tolist()] == expected, text


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("lower(a) = 'x'", "'lower'"),
        ("a LIKE 'x%'", "LIKE"),
        ("a IN (SELECT 1)", "subquery"),
        ("a = 1; SELECT 2", "more than a condition"),
        ("a = 1 UNION SELECT 2", "more than a condition"),
        ("a = 1 LIMIT 1", "more than a condition"),
        ('a = "web"', "the column 'web' in place of a value"),
        ("a = NULL", "IS NULL"),
        ("a = 2.5::INT", "cast"),
        ("1 = 1", "in place of a column"),
        ("a =", "not a condition"),
        ("a = 1\0 OR b", "not printable"),
    ],
)
def test_other_sql_is_refused(text, cause):
    with pytest.raises(InputError, match=f"(?s){cause}.*On a mesh, --where compares"):
        parse_condition(text)


def test_malformed_and_oversized_conditions_are_refused():
    one = deep = Condition("=", "a", [Literal("1", True)])
    for _ in range(MAX_DEPTH - 1):
        deep = Condition("not", operands=[deep])
    deep.check()
    replace(one, operator="in", values=one.values * MAX_VALUES).check()
    for bad in (
        Condition(),
        Condition("not", operands=[deep]),
        Condition("and", operands=[one]),
        Condition("or", operands=[one] * 1000),
        replace(one, operator="like"),
        replace(one, operator="between"),
        replace(one, column=""),
        replace(one, operands=[one]),
        replace(one, values=[Literal("1 OR 1", True)]),
        replace(one, operator="in", values=one.values * (MAX_VALUES + 1)),
    ):
        with pytest.raises(InputError, match="--where"):
            bad.check()


@pytest.mark.parametrize(
    ("text", "way_out"),
    [
        ("ward = 3", "--keep-column 'ward'"),
        ("store = 3", "'store' with a number.*in quotes"),
        ("size < '99'", "'size'.*without quotes"),
        ("day > '01/02/2024'", "'day'.*Write a date"),
    ],
)
def test_a_comparison_that_cannot_be_made_quotes_no_cell(text, way_out):
    baskets = baskets_with(store=["3", "secret"], size=["987", "12"], day=["1999-01-01", None])
    with pytest.raises(InputError, match=way_out) as caught:
        selected(text, baskets)
    assert not any(cell in str(caught.value) for cell in ("secret", "987", "1999"))


def test_quoted_codes_and_times_with_zones():
    baskets = baskets_with(code=["7", "007"], time=["2024-03-01 00:30:00+01:00", "2024-03-01T00:00:00Z"])
    assert [selected(text, baskets) for text in ("code = '7'", "code = '007'", "code = 7")] == [[0], [1], [0, 1]]
    assert selected("time >= '2024-03-01'", baskets) == [1]


@pytest.mark.parametrize(
    "text",
    ["price = 2.5", "price IS NULL", "NOT price < 3", "day >= '2024-03-14'", "paid = 'True'", "NOT paid", "zip = '01'"],
)
def test_a_condition_selects_the_same_on_a_file_and_on_its_kept_columns(tmp_path, text):
    (path := tmp_path / "sales.csv").write_text(
        "id,item,price,day,paid,zip\n1,a,2.50,13/03/2024,True,01\n2,b,NA,14/03/2024,False,1\n3,c,1e1,01/04/2024,,x\n"
    )
    options = ReadOptions(basket_column="id", item_column="item")
    kept = read(path, replace(options, keep_column=["price", "day", "paid", "zip"])).baskets
    on_mesh, on_file = parse_condition(text).select(kept), read(path, replace(options, where=text)).baskets
    assert [on_mesh.names[item] for item in on_mesh.rows.values] == on_file.names != []


def test_a_roll_up_gives_what_reading_with_products_gives(tmp_path):
    (products := tmp_path / "products.csv").write_text(
        "name,id,kind\nMilk,1,dairy\nBrie,2,dairy\nRye,3,\nTea,9,drinks\n"
    )
    data, options = (
        [["1", "2", "3"], ["2", "dairy"], ["4"]],
        ReadOptions(products=products, product_key="id", roll_up="kind"),
    )
    roll_up = read_roll_up(options)
    roll_up.check()
    for baskets in Selection(roll_up=roll_up).apply(read(data).baskets), read(data, options).baskets:
        rows = [sorted(baskets.names[item] for item in row) for row in baskets.rows.tolist()]
        assert rows == [["3", "dairy"], ["dairy"], ["4"]]
    assert roll_up.digest == RollUp("kind", ["9", "2", "1"], ["drinks", "dairy"], [0, 1, 1]).digest
    assert roll_up.digest != replace(roll_up, category_of_item=[0, 1, 1]).digest
    assert read_labels(replace(options, roll_up=None, product_label="name"), {"1", "4"}) == {"1": "Milk"}
    for change in {"items": "112"}, {"category_of_item": [0, 0, 2]}, {"categories": ["a", ""]}, {"items": "12"}:
        with pytest.raises(InputError, match="--roll-up"):
            replace(roll_up, **change).check()
