import json
import subprocess
import sys
from dataclasses import replace

import brute
import pytest
from meshes import as_sites

from peerd import limits
from peerd.api.compare import compare
from peerd.errors import LimitError, PeerdError
from peerd.mining.query import Query
from peerd.mining.thresholds import Threshold
from peerd.protocols import fpm
from peerd.protocols.registry import PROTOCOLS

BASKETS = ["abde", "bce", "abde", "abce", "abcde", "bcd"] * 5
SITES = as_sites({"p": BASKETS[:7], "q": BASKETS[7:20], "r": BASKETS[20:]})


@pytest.fixture
def run(tmp_path):
    (tmp_path / "shop.dat").write_text("".join(" ".join(basket) + "\n" for basket in BASKETS))

    def run(options):
        command = [sys.executable, "-m", "peerd", "compare", *options.split()]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    return run


def test_the_command_prints_and_saves_every_protocols_figures(run, tmp_path):
    done = run("shop.dat --sites 3 --min-support 50% --stats s.json --chart c.svg")
    assert done.returncode == 0, done.stderr
    assert f"All {len(PROTOCOLS)} answers agree: 19 itemsets in at least 15 baskets." in done.stdout
    stats = json.loads((tmp_path / "s.json").read_text())
    assert [(entry["protocol"], entry["itemsets"]) for entry in stats] == [(name, 19) for name in PROTOCOLS]
    cd = stats[PROTOCOLS.index("cd")]
    assert [site["baskets"] for site in cd["sites"]] == [10, 10, 10]
    assert 0 < cd["skew"] < 0.2 < 0.9 < cd["balance"] < 1
    [row] = [line.split() for line in done.stdout.splitlines() if line.startswith("cd ")]
    assert int(row[2]) == max(site["bytes_sent"] for site in cd["sites"])
    assert "darci" in (tmp_path / "c.svg").read_text()


def test_a_floor_is_for_the_private_protocol_alone(run, tmp_path):
    (tmp_path / "rare.dat").write_text("a b\n" * 29 + "a z\n")
    asked = "rare.dat --sites 3 --min-count 1 --least-group 2 --protocols lean,cd"
    assert "add private to --protocols" in run(asked).stderr
    shown = run(f"{asked},private --stats s.json").stdout
    assert "All 2 answers agree: 5 itemsets" in shown and "Under a floor of 2, private gives 3 itemsets" in shown
    assert [entry["least_group"] for entry in json.loads((tmp_path / "s.json").read_text())] == [None, None, 2]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--protocols cd,apriori", "not 'apriori'"),
        ("--protocols wbdm --split contiguous", "stratified"),
        ("--chart c.gif", ".png"),
        ("--stats shop.dat", "overwrite the input"),
        ("--bandwidth 0", "bandwidth"),
    ],
)
def test_bad_options_are_refused_before_any_work(run, options, cause):
    done = run(f"shop.dat --min-count 3 {options}")
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert cause in done.stderr


@pytest.mark.parametrize("target", ["all", "closed", "maximal"])
def test_protocols_agree_whatever_lattice_they_keep(target):
    found = compare(SITES, Query(Threshold(10), target), PROTOCOLS)
    assert [entry["itemsets"] for entry in found.stats] == [len(brute.itemsets(BASKETS, 10, target))] * len(PROTOCOLS)


def test_an_answer_that_differs_in_one_count_is_caught(monkeypatch):
    def mine(participant, roster, sound=fpm.mine):
        lattice = yield from sound(participant, roster)
        last = lattice.levels[-1]
        return replace(lattice, levels=[*lattice.levels[:-1], replace(last, counts=last.counts - 1)])

    monkeypatch.setattr(fpm, "mine", mine)
    with pytest.raises(PeerdError, match="cd and fpm give different answers"):
        compare(SITES, Query(Threshold(9), max_len=2), ["cd", "fpm"])


def test_a_protocol_past_its_limit_leaves_the_others_their_rows(monkeypatch):
    monkeypatch.setattr(limits, "MAX_LOCAL_CLOSED_ITEMSETS", 2)
    found = compare(SITES, Query(Threshold(10)), ["darci", "fdm"])
    assert ([entry["protocol"] for entry in found.stats], list(found.refusals)) == (["fdm"], ["darci"])
    with pytest.raises(LimitError):
        compare(SITES, Query(Threshold(10)), ["darci"])
