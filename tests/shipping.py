"""What the tests of packages, containers and clusters share."""

import csv
import json
import os
import shutil
import subprocess
from collections import Counter
from functools import cache
from pathlib import Path

import brute
import pytest

TOP = Path(__file__).parents[1]
SHOPS = {path.stem: path for path in sorted((TOP / "examples" / "shops").glob("*.csv"))}
LEAST = 60
"""A threshold for the example shops."""


def run(*command, check=True, **options):
    """`env` adds to this process's environment. No failure may show a traceback."""
    options["env"] = {**os.environ, **{name: str(value) for name, value in options.get("env", {}).items()}}
    if "input" not in options:
        options["stdin"] = subprocess.DEVNULL
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert not (check and done.returncode) and "Traceback" not in done.stderr, f"{command}\n{done.stdout}{done.stderr}"
    return done


def need(*programs, root=False):
    for program in programs:
        if not shutil.which(program):
            pytest.skip(f"{program} is not installed")
    if root and os.geteuid():
        pytest.skip("this test needs root")


def baskets_of(shop):
    return list(csv.reader(SHOPS[shop].read_text("utf-8").splitlines()))


@cache
def _counts_at(shop):
    return brute.all_counts(baskets_of(shop))


def right_itemsets(shops=SHOPS, least=LEAST):
    """{frozenset of names: count} of the example shops, pooled."""
    return {items: count for items, count in sum(map(_counts_at, shops), Counter()).items() if count >= least}


def itemsets_in(json_lines):
    return {frozenset(row["items"]): row["count"] for row in map(json.loads, json_lines.splitlines())}
