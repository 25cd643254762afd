import gzip
import json
import os
import pty
import subprocess
import sys
from pathlib import Path

import pytest
from answers import expected_rows, totals
from reading import read_sets, saved

import peerd

CASES = sorted(path.parent for path in Path(__file__).parents[1].glob("cases/*/case.json"))
KEYS = {"itemsets": ["items"], "rules": ["antecedents", "consequents"]}


def run(*arguments, **settings):
    return subprocess.run([sys.executable, "-m", "peerd", *map(str, arguments)], capture_output=True, **settings)


def canonical(rows, kind):
    return sorted([*(sorted(row[key]) for key in KEYS[kind]), row["count"]] for row in rows)


@pytest.mark.parametrize("folder", CASES, ids=lambda folder: folder.name)
def test_case(folder, tmp_path):
    case = json.loads((folder / "case.json").read_bytes())
    kinds = [kind for kind in KEYS if kind == "itemsets" or kind in case]
    done = run("mine", *case["args"], *(f"--{kind}={tmp_path / kind}.jsonl" for kind in kinds), cwd=folder, text=True)
    assert "Traceback" not in done.stderr
    assert done.returncode == (2 if "error" in case else 0), done.stderr
    assert all(word.lower() in done.stderr.lower() for word in case.get("error", ()))
    for kind in kinds if "error" not in case else ():
        found = [json.loads(line) for line in (tmp_path / f"{kind}.jsonl").read_bytes().splitlines()]
        if kind in case:
            assert canonical(found, kind) == canonical(case[kind], kind)
        else:
            assert len(found) == case["itemset_total"]


@pytest.mark.filterwarnings("ignore:.*returns were counted")
def test_the_public_tables(shared_data):
    rows = expected_rows(shared_data, "expected_tables.tsv")
    assert rows
    for row in rows:
        columns = {"basket_column": row["basket_columns"].split("+"), "item_column": row["item_column"]}
        result = peerd.mine(shared_data / row["file"], min_count=row["min_count"], **columns)
        assert (result.stats["baskets"], *totals(result)[:2]) == (row["baskets"], row["itemsets"], row["sum_of_counts"])


@pytest.mark.parametrize(
    "data",
    [b"a b\nb\n", gzip.compress(b"a,b\nb\n"), b'{"items": ["a", "b"]}\n{"items": ["b"]}\n'],
    ids=["dat", "csv", "jsonl"],
)
def test_standard_input(data, tmp_path):
    done = run("mine", "-", "--min-count", 2, "--itemsets", tmp_path / "out.txt", input=data)
    assert done.stderr.startswith(b"standard input: 2 baskets, 2 items, layout baskets\n")
    assert (tmp_path / "out.txt").read_text() == "b (2)\n"


def test_progress_shows_on_a_terminal_only(tmp_path):
    path = saved(tmp_path, "[red].dat", "a b\n")
    script = f"""
from peerd.api import inputs
from peerd.cli import terminal
terminal._SECONDS_BEFORE_A_BAR = 0
with terminal.Terminal() as shown:
    inputs.read_source({path.name!r}, inputs.ReadOptions(), shown.reporter)
"""
    command, environment = [sys.executable, "-c", script], {**os.environ, "TERM": "xterm"}
    assert (
        b"Reading" not in subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, check=True).stderr
    )
    screen, terminal = pty.openpty()
    try:
        subprocess.run(command, cwd=tmp_path, env=environment, stderr=terminal, check=True)
        assert b"Reading [red].dat" in os.read(screen, 1 << 16)
    finally:
        os.close(screen)
        os.close(terminal)


def test_generate_and_partition(tmp_path):
    whole = tmp_path / "whole.dat"
    assert run("generate", "T5I2D1K", "--items", 50, "--seed", 3, "--out", whole).returncode == 0
    done = run("partition", whole, "--sites", 3, "--min-support", "2%", "--out", tmp_path / "parts", text=True)
    assert "334 baskets" in done.stdout and "skew 0.0" in done.stdout, done.stderr
    parts = [basket for path in (tmp_path / "parts").iterdir() for basket in read_sets(path)]
    assert sorted(map(sorted, parts)) == sorted(map(sorted, read_sets(whole)))
