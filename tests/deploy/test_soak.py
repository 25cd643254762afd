"""A quick share of benchmarks/soak.py."""

import sys

import pytest
from shipping import TOP, run


@pytest.mark.parametrize(
    ("name", "count", "ending"),
    [("kills", 4, "4 kills, no damage"), ("rounds", 50, "50 rounds, all right"), ("sites", 5, "5 sites all hold")],
)
def test_real_daemons_stay_right(name, count, ending):
    assert ending in run(sys.executable, TOP / "benchmarks" / "soak.py", name, "--count", count).stdout
