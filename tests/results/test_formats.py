"""Every file format reads back as the table that Python gives."""

import csv
import json
import math
import random
import re

import brute
import pyarrow.parquet as pq
import pytest

import peerd

AWKWARD = [
    "=cmd()",
    "+1",
    "@a",
    'say "hi"',
    "a,b",
    "two words",
    "line\nbreak",
    "sep\u2028x",
    "back\\",
    "=>",
    "(7)",
    "é" * 90,
]


@pytest.fixture(scope="module")
def result():
    return peerd.mine(brute.random_baskets(random.Random(2), 30, AWKWARD) + [AWKWARD[:6], AWKWARD[6:]] * 4, min_count=4)


def read_csv(path):
    with path.open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert not any(cell[0] in "=+@" for row in rows for cell in row.values())
    return [{key: math.inf if cell == "inf" else json.loads(cell) for key, cell in row.items()} for row in rows]


def read_jsonl(path):
    rows = [json.loads(line, parse_constant=pytest.fail) for line in path.read_text("utf-8").splitlines()]
    return [{key: math.inf if value is None else value for key, value in row.items()} for row in rows]


READERS = {"csv": read_csv, "jsonl": read_jsonl, "parquet": lambda path: pq.read_table(path).to_pylist()}


@pytest.mark.parametrize("extension", READERS)
def test_tables_read_back(result, tmp_path, extension):
    result.write_itemsets(itemsets := tmp_path / f"itemsets.{extension}")
    result.write_rules(rules := tmp_path / f"rules.{extension}", 0.9, max_consequent=1)
    assert READERS[extension](itemsets) == result.itemsets.to_pylist()
    assert READERS[extension](rules) == result.rules(0.9, max_consequent=1).to_pylist() != []


def test_plain_text_reads_back(result, tmp_path):
    result.write_itemsets(path := tmp_path / "itemsets.txt")
    rows = []
    for line in path.read_text("utf-8").splitlines():
        *items, count = re.findall(r'"(?:\\.|[^"\\])*"|\S+', line)
        rows.append(([json.loads(item) if item[0] == '"' else item for item in items], int(count[1:-1])))
    assert rows == [(row["items"], row["count"]) for row in result.itemsets.to_pylist()]


def test_the_exact_lines(tmp_path):
    result = peerd.mine([["milk", "bread"], ["milk"], ["bread", "milk"], ["jam"]], min_count=2, target="maximal")
    for name in "i.txt", "i.jsonl", "i.csv":
        result.write_itemsets(tmp_path / name)
    result.write_rules(tmp_path / "r.txt", 1)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {
        "i.txt": "bread milk (2)\n",
        "i.jsonl": '{"items": ["bread", "milk"], "count": 2, "support": 0.5}\n',
        "i.csv": 'items,count,support\n"[""bread"", ""milk""]",2,0.5\n',
        "r.txt": "bread => milk (2, 1.0, 1.3333333333333333)\n",
    }


@pytest.mark.parametrize("extension", READERS)
def test_an_empty_answer_is_a_file_with_no_rows(tmp_path, extension):
    peerd.mine([["a"]], min_count=2, itemsets=tmp_path / f"i.{extension}", rules=tmp_path / f"r.{extension}")
    assert [READERS[extension](path) for path in tmp_path.iterdir()] == [[], []]


@pytest.mark.parametrize("extension", ["jsonl", "parquet"])
def test_a_node_with_more_itemsets_than_a_batch(tier, tmp_path, extension):
    names = [f"item{number}" for number in range(16 if extension == "jsonl" else 19)]
    result = peerd.mine([names], min_count=1, itemsets=tmp_path / f"i.{extension}")
    if extension == "jsonl":
        assert read_jsonl(tmp_path / "i.jsonl") == result.itemsets.to_pylist()
    else:
        written = pq.read_table(tmp_path / "i.parquet")
        assert (
            written["items"].combine_chunks() == result.itemsets["items"].cast(written["items"].type).combine_chunks()
        )
    assert len(result) == 2 ** len(names) - 1


def test_a_refused_answer_leaves_the_old_file(tmp_path):
    (path := tmp_path / "itemsets.txt").write_text("earlier")
    with pytest.raises(peerd.LimitError, match="--max-len"):
        peerd.mine([[str(number) for number in range(50)]], min_count=1, itemsets=path)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("itemsets.txt", "earlier")]
