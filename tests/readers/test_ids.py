"""Ids that start again, codes written as floats, and baskets of which no row is left."""

import random

import pytest
from reading import LONG, read_sets, reading_of, records_of, saved

from peerd.errors import InputError
from peerd.readers import read as read_module
from peerd.readers.options import ReadOptions
from peerd.readers.read import read_blocks
from peerd.readers.text import lines

TIMED = {**LONG, "time_column": "t"}
in_any_memory = pytest.mark.parametrize("memory", [4000, 1 << 30])


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    for name in "FIRST_BYTES", "CHUNK_BYTES":
        monkeypatch.setattr(lines, name, 256)


def csv(folder, header, rows, name="t.csv"):
    return saved(folder, name, "".join(",".join(map(str, row)) + "\n" for row in [header.split(), *rows]))


def ingested(source, memory, **options):
    """The baskets by id, and the lists of emptied ids."""
    blocks, emptied = [], []
    read_blocks(source, ReadOptions(**options, keep_ids=True), blocks.append, memory, on_emptied=emptied.append)
    baskets = {record.id: {item[0] for item in record.items} for block in blocks for record in records_of(block)}
    return baskets, [ids.tolist() for ids in emptied]


def receipts(folder):
    days = [f"2024-03-{day:02}" for day in range(1, 11)]
    rows = [[n, item, f"{day} 09:0{item}", day, n % 2] for day in days for n in range(30) for item in (1, 2)]
    return csv(folder, "id item t day shop", rows)


@in_any_memory
def test_an_ingest_refuses_ids_that_start_again_and_its_advice_works(tmp_path, memory):
    source = receipts(tmp_path)
    with pytest.raises(InputError, match=r"(?s)30 of the 30 baskets.*all the options again.*--long-baskets"):
        ingested(source, memory, **TIMED)
    assert len(ingested(source, memory, **TIMED | {"basket_column": ["id", "day"]})[0]) == 300
    for ids_restart in False, True:
        assert len(ingested(source, memory, **TIMED, long_baskets=True, ids_restart=ids_restart)[0]) == 30


def test_mining_warns_of_ids_that_start_again(tmp_path):
    reading = reading_of(receipts(tmp_path), **TIMED, site_column="shop")
    assert [len(baskets) for baskets in reading.by_site().values()] == [15, 15]
    assert "--long-baskets" in reading.warnings[0]
    assert not reading_of(receipts(tmp_path), **TIMED, long_baskets=True).warnings


@in_any_memory
@pytest.mark.parametrize(("long", "short"), [(4, 0), (50, 50)])
def test_some_long_baskets_are_refused_only_where_ids_are_known_to_start_again(tmp_path, memory, long, short):
    ends = ["2024-03-02 09:00"] * long + ["2024-03-01 15:00"] * short
    rows = [row for n, end in enumerate(ends) for row in ([n, "a", "2024-03-01 09:00"], [n, "b", end], [n, "c", ""])]
    source = csv(tmp_path, "id item t", rows)
    assert len(ingested(source, memory, **TIMED)[0]) == long + short
    with pytest.raises(InputError, match="'0' has rows at 2024-03-01T09:00 and at 2024-03-02T09:00"):
        ingested(source, memory, **TIMED, ids_restart=True)


@in_any_memory
@pytest.mark.parametrize("floats", [range(300), range(100), range(200, 300)])
def test_codes_written_as_floats_read_as_whole_numbers(tmp_path, memory, floats):
    rows = [[row // 3, 1082185 + row % 7] for row in range(300)]
    clean = ingested(csv(tmp_path, "id item", rows), memory, **LONG)[0]
    rows = [[f"{cell}.0" for cell in row] if at in floats else row for at, row in enumerate(rows)]
    source = csv(tmp_path, "id item", [*rows, ["id", "item"], ["5.0", ""], ["Total", ""]])
    assert ingested(source, memory, **LONG)[0] == clean


@in_any_memory
@pytest.mark.parametrize("other", ["250", "401.9", "008.0", "V10"])
def test_codes_with_a_meaningful_point_stay(tmp_path, memory, other):
    source = csv(tmp_path, "id item", [*([row, "250.0"] for row in range(300)), [0, other]])
    assert ingested(source, memory, **LONG)[0]["0"] == {"250.0", other}


def test_short_codes_in_both_spellings_get_a_warning(tmp_path):
    rows = [[1, "250.0"], [1, "250"], [2, "401.9"]]
    assert "'250.0' and '250'" in reading_of(csv(tmp_path, "id item", rows[:2]), **LONG).warnings[0]
    assert not reading_of(csv(tmp_path, "id item", rows), **LONG).warnings


@pytest.mark.parametrize("items", ["", ".0"])
@pytest.mark.parametrize("keys", ["", ".0"])
def test_aliases_and_products_match_in_either_spelling(tmp_path, items, keys):
    source = csv(tmp_path, "id item", [[1, f"7{items}"], [2, f"8{items}"]])
    products = csv(tmp_path, "item kind", [[f"7{keys}", "tea"], [f"8{keys}", "jam"]], "p.csv")
    assert read_sets(source, **LONG, products=products, roll_up="kind") == [{"tea"}, {"jam"}]
    assert read_sets(source, **LONG, aliases={f"7{keys}": f"8{keys}"}) == [{"8"}, {"8"}]


def test_an_alias_of_a_dotted_code_leaves_the_plain_code(tmp_path):
    source = csv(tmp_path, "id item", [[1, "250.0"], [1, "250"]])
    assert read_sets(source, **LONG, aliases={"250.0": "x"}) == [{"x", "250"}]


@in_any_memory
@pytest.mark.parametrize("where", [None, "shop = 1"])
def test_the_ids_of_dropped_rows_are_reported_unless_where_cuts_them(tmp_path, monkeypatch, memory, where):
    monkeypatch.setattr(read_module, "_IDS_PER_CALL", 7)
    pick = random.Random(1).choice
    rows = [[pick(range(99)), pick("xy"), pick(["", *"abc"]), pick([-1, 0, 1, 2]), pick([1, 2])] for _ in range(300)]
    source = csv(tmp_path, "id till item qty shop", [*rows, ["", "", "", "", 1]])
    options = {"basket_column": ["id", "till"], "item_column": "item", "quantity_column": "qty", "where": where}
    calls = ingested(source, memory, **options)[1]
    assert all(0 < len(ids) == len(set(ids)) <= 7 for ids in calls)
    assert set().union(*calls) == {
        f"{n}\x1f{till}" for n, till, item, qty, shop in rows if (not item or qty < 1) and (not where or shop == 1)
    }


def test_an_input_of_only_returns_reports_its_ids(tmp_path):
    source = csv(tmp_path, "id item qty", [[7, "tea", 0]])
    assert ingested(source, 1 << 30, **LONG, quantity_column="qty") == ({}, [["7"]])
