"""`read_blocks` with tiny budgets, against `read`."""

import random
import re
from collections import Counter
from dataclasses import replace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from reading import LONG, records_of, saved

from peerd.errors import InputError, PeerdError
from peerd.readers.formats import parquet
from peerd.readers.options import ReadOptions
from peerd.readers.read import read, read_blocks
from peerd.readers.text import lines


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    for name in "FIRST_BYTES", "CHUNK_BYTES":
        monkeypatch.setattr(lines, name, 256)
    monkeypatch.setattr(parquet, "rows_per_batch", lambda columns: 16)


def blocks_of(source, memory=8000, **options):
    blocks = []
    return blocks, read_blocks(source, ReadOptions(**options), blocks.append, memory)


def check(source, memory=8000, **options):
    """Returns the blocks, or the message if both ways of reading refuse the source."""
    try:
        whole = read(source, ReadOptions(**options))
    except InputError as error:
        with pytest.raises(InputError, match=f"^{re.escape(str(error))}$"):
            blocks_of(source, memory, **options)
        return str(error)
    blocks, summary = blocks_of(source, memory, **options)
    assert Counter(record for block in blocks for record in records_of(block)) == Counter(records_of(whole.baskets))
    occurring = {name for record in records_of(whole.baskets) for name, _, _ in record.items}
    labels = {name: label for name, label in whole.baskets.labels.items() if name in occurring}
    assert summary == replace(whole.summary, labels=labels)
    return blocks


def csv(folder, header, rows, separator=","):
    return saved(folder, "t.csv", "".join(separator.join(map(str, row)) + "\n" for row in [header.split(), *rows]))


@pytest.mark.parametrize("seed", range(16))
def test_a_long_table_in_any_order(tmp_path, seed):
    chance, rows = random.Random(seed), []
    for basket in range(60):
        day, store = f"{basket % 28 + 1}/{chance.randint(1, 12)}/2024", chance.choice(["7", "7.50", "12"])
        for _ in range(chance.randint(1, 6)):
            item = chance.choice(["", *"abcdefg"])
            value, quantity, label = chance.randint(-99, 999) / 100, chance.randint(-1, 5), chance.choice("xyz")
            rows.append([basket // 2, basket % 2, item, day, chance.choice([store, ""]), value, quantity, label])
    [lambda: None, lambda: chance.shuffle(rows), lambda: rows.sort(key=lambda row: row[2]), rows.reverse][seed % 4]()
    header = "id till item day store value qty label"
    source = csv(tmp_path, header, [*rows, ["Total", 0, "all", "", "", 1, 1, ""]][: len(rows) + seed % 2])
    if seed % 3 == 0:
        columns = {name: [row[at] for row in rows] for at, name in enumerate(header.split())}
        pq.write_table(pa.table(columns), source := tmp_path / "t.parquet")
    optional = {
        "time_column": "day",
        "keep_column": ["store", "day"],
        "customer_column": "till",
        "value_column": "value",
        "quantity_column": "qty",
        "label_column": "label",
        "site_column": "till",
        "where": "value > 0.5",
        "aliases": {"a": "b"},
    }
    options = {name: value for name, value in optional.items() if chance.random() < 0.6}
    if seed % 5 < 2:
        options["products"] = saved(tmp_path, "p.csv", "item,kind\nb,food\nc,food\nd,drink\n")
        options["roll_up" if seed % 5 else "product_label"] = "kind"
    blocks = check(
        source, chance.choice([1, 9000]), basket_column=["id", "till"], item_column="item", keep_ids=True, **options
    )
    assert isinstance(blocks, list) and len(blocks) > 2


def test_a_table_in_order_of_baskets_keeps_that_order(tmp_path):
    blocks = check(csv(tmp_path, "id item", [[row // 7, row % 5] for row in range(700)]), **LONG, keep_ids=True)
    assert len(blocks) > 3
    assert [text for block in blocks for text in block.ids.tolist()] == list(map(str, range(100)))


@pytest.mark.parametrize(
    ("usual", "odd", "options", "refused"),
    [
        ("01/02/2024", "01/13/2024", {"time_column": "x"}, False),
        ("01/02/2024", "13/01/2024", {"keep_column": "x"}, False),
        ("01/02/2024", "02/03/2024", {"time_column": "x"}, True),
        ("13/02/2024", "soon", {"time_column": "x"}, True),
        ("13/02/2024", "31/02/2024", {"time_column": "x"}, True),
        ("13/02/2024", "soon", {"keep_column": "x"}, False),
        ("1700000000", "2024-01-01", {"time_column": "x"}, True),
        ("1.50", "A1", {"keep_column": "x"}, False),
        ("1.234", "1,5", {"value_column": "x"}, False),
        ("1.234", "1.5", {"value_column": "x"}, False),
        ("1.234", "1.235", {"value_column": "x"}, True),
        ("10", "A1", {"where": "x < '9'"}, False),
        ("10", "A1", {"where": "x LIKE '1%'"}, False),
        ("", "3", {"where": "x IS NULL OR x > 2"}, False),
        ("1", "", {"site_column": "x"}, True),
    ],
)
@pytest.mark.parametrize("place", [3, 95])
def test_one_cell_decides_for_its_whole_column(tmp_path, usual, odd, options, refused, place):
    rows = [[row, "tea", odd if row in (place, 60) else usual] for row in range(100)]
    found = check(csv(tmp_path, "id item x", rows, ";"), 16000, **LONG, **options)
    assert isinstance(found, str) == refused


def test_rows_far_apart_that_disagree_are_named(tmp_path):
    rows = [[row % 199, "tea", "south" if row == 199 else "north"] for row in range(200)]
    assert "line 201" in check(csv(tmp_path, "id item store", rows), **LONG, keep_column="store")


@pytest.mark.parametrize("layout", ["wide", "table", "baskets"])
@pytest.mark.parametrize("ids", [(), "id"])
def test_layouts_with_several_items_in_a_row(tmp_path, layout, ids):
    chance = random.Random(1)
    rows = [[chance.randrange(150), *chance.choices("01", k=3)] for _ in range(300)]
    rows[100] = [""] * 4
    source = csv(tmp_path, "id a b c", [*rows, *[[""] * 4] * 150])
    assert len(check(source, layout=layout, basket_column=ids, keep_ids=True)) > 2


def test_a_list_column(tmp_path):
    lists = [None if row % 11 == 0 else list(range(row % 5, row % 9)) for row in range(300)]
    pq.write_table(pa.table({"items": lists, "id": [row % 170 for row in range(300)]}), tmp_path / "t.parquet")
    for ids in (), "id":
        assert len(check(tmp_path / "t.parquet", basket_column=ids, keep_ids=True)) > 2


@pytest.mark.parametrize("first", ["1 2", "Weekly Sales Report", "# made by hand", "98 99", "1\u00a0 1 \u00a0"])
@pytest.mark.parametrize("last", ["3 4", "Report", "# the end", "\u00a0"])
def test_a_basket_file(tmp_path, first, last):
    body = [" ".join(map(str, range(row % 7, row % 7 + row % 4))) for row in range(600)]
    found = check(saved(tmp_path, "b.dat", "\n".join([first, *body, last])), 4000)
    assert len(found) > 2 and isinstance(found, str) == (first.startswith("Weekly") and last != "Report")


def test_an_empty_input_gives_one_empty_block(tmp_path):
    (block,) = check(csv(tmp_path, "id item", [[row, ""] for row in range(500)]), **LONG, keep_ids=True)
    assert len(block) == 0 and block.ids is not None


def test_an_error_of_the_receiver_is_not_blamed_on_the_input(tmp_path):
    def refuse(block):
        raise InputError("no room")

    with pytest.raises(InputError, match=r"^no room$"):
        read_blocks(saved(tmp_path, "b.dat", "1 2\n" * 500), ReadOptions(), refuse, 1000)


def test_a_temporary_folder_that_cannot_be_written_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "gone"))
    with pytest.raises(PeerdError, match=r"cannot write a temporary file in .*gone .*TMPDIR"):
        blocks_of(saved(tmp_path, "b.dat", "1 2\n" * 500), 1000)
