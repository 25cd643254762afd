"""A quick share of benchmarks/soak.py."""

import sys

import pytest
from shipping import TOP, run


@pytest.mark.parametrize(
    ("name", "count", "said"),
    [
        ("kills", 7, ["7 kills, no damage"]),
        ("migration", 4, ["still format 1", "format 3", "4 kills, and the store opened whole"]),
        ("rounds", 50, ["50 rounds, all right"]),
        ("sites", 5, ["5 sites all hold"]),
    ],
)
def test_real_daemons_stay_right(name, count, said):
    printed = run(sys.executable, TOP / "benchmarks" / "soak.py", name, "--count", count).stdout
    assert all(words in printed for words in said), printed
