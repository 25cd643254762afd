"""The format table: a new format needs only its own module and a row."""

import gzip
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from reading import refusal

import peerd
from peerd.readers.formats.registry import FORMATS, detect_format
from peerd.readers.options import ReadOptions

TOY_ROW = """Format("toy", "toy", "a toy file", suffixes=(".toy",), magic=(b"TOY1",), options=("sheet",)),"""
TOY_MODULE = """
from contextlib import contextmanager

from peerd.readers.formats.lists import baskets_of_lists
from peerd.readers.summary import Reading


@contextmanager
def open_file(source, options, on_progress):
    text = source.stream.read().removeprefix(b"TOY1").decode()
    yield Reading(baskets_of_lists([basket.split("+") for basket in text.split("/")]), "baskets")
"""
TOY_BASKETS = b"tea+jam/tea/tea+bun"


@pytest.fixture
def python(tmp_path):
    """Runs Python on a copy of the package that differs in two files: the toy's module and the table."""
    package = tmp_path / "peerd"
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(peerd.__file__).parent, package, ignore=ignore, copy_function=os.symlink)
    table = package / "readers" / "formats" / "registry.py"
    source = table.read_text()
    table.unlink()
    table.write_text(source.replace("\nFORMATS = (", f"\nFORMATS = ({TOY_ROW}"))
    table.with_name("toy.py").write_text(TOY_MODULE)
    return lambda *words: subprocess.run([sys.executable, *words], cwd=tmp_path, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("name", "content", "flags"),
    [
        ("shop.toy", TOY_BASKETS, []),
        ("shop.toy.gz", gzip.compress(TOY_BASKETS), []),
        ("shop.csv", b"TOY1" + TOY_BASKETS, []),
        ("shop.csv", TOY_BASKETS, ["--input-format", "toy", "--sheet", "1"]),
    ],
    ids=["suffix", "compressed", "magic bytes", "option"],
)
def test_the_command_mines_a_new_format(python, tmp_path, name, content, flags):
    (tmp_path / name).write_bytes(content)
    done = python("-m", "peerd", "mine", name, *flags, "--min-count", "2", "--itemsets", "out.txt")
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "out.txt").read_text() == "tea (3)\n"


def test_python_mines_a_new_format_and_imports_only_the_readers_in_use(python, tmp_path):
    (tmp_path / "shop.toy").write_bytes(TOY_BASKETS)
    script = """
import sys, peerd
from peerd.readers.formats.registry import FORMATS
print(peerd.mine("shop.toy", min_count=2).stats["baskets"])
print(*(row.name for row in FORMATS if f"peerd.readers.formats.{row.module}" in sys.modules))
"""
    done = python("-c", script)
    assert done.stdout == "3\ntoy\n", done.stderr


def test_help_and_option_checks_follow_the_table(python, tmp_path):
    (tmp_path / "shop.toy").write_bytes(TOY_BASKETS)
    (tmp_path / "shop.dat").write_text("tea jam\n")
    mine = "-m", "peerd", "mine", "--min-count", "2"
    assert "toy|dat|csv" in python(*mine, "--help").stdout
    assert "--sql is for a database, and this is not one" in python(*mine, "shop.toy", "--sql", "SELECT 1").stderr
    assert "--sheet is for a toy file or a workbook" in python(*mine, "shop.dat", "--sheet", "1").stderr


@pytest.mark.parametrize("row", FORMATS, ids=lambda row: row.name)
def test_each_row_names_a_reader_and_real_options(row):
    assert callable(getattr(row.load(), "open_url" if row.schemes else "open_file"))
    assert all(hasattr(ReadOptions, option) for option in row.options)


@pytest.mark.parametrize(
    ("suffix", "start", "name"),
    [
        (".csv", b"PAR1\x15", "parquet"),
        (".CSV", b"[a],b", "csv"),
        (".log", b'\xef\xbb\xbf \n{"a": 1}', "jsonl"),
        ("", b"a b", "text"),
    ],
)
def test_magic_bytes_outrank_the_suffix_which_outranks_the_text(suffix, start, name):
    assert detect_format(suffix, start).name == name


def test_an_unknown_url_scheme_is_refused_with_the_known_ones():
    assert "only postgresql:// addresses are read" in refusal("mysql://127.0.0.1/shop")
