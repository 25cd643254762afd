"""`peerd mine --memory` and `peerd.mine(memory=)`."""

import random
import tempfile

import brute
import pytest
from answers import itemsets_of
from real_mesh import peerd as command

import peerd
from peerd.api import bounded_mining
from peerd.errors import Code
from peerd.packing import baskets as packing
from peerd.packing.spill import SpillFile

LONG = {"basket_column": "id", "item_column": "item", "time_column": "day", "label_column": "label"}


@pytest.fixture
def files(tmp_path):
    rng, paths = random.Random(5), []
    for name in "north", "south":
        baskets = enumerate(brute.random_baskets(rng, 80, "abcde") + brute.random_baskets(rng, 80, "cdefg"))
        rows = [f"{name}{at},{item},2024-01-{1 + at // 8:02},{item.upper()}" for at, items in baskets for item in items]
        paths.append(tmp_path / f"{name}.csv")
        paths[-1].write_text("\n".join(["id,item,day,label", *rows]))
    return paths


@pytest.fixture(params=[False, True], ids=["held", "spilled"])
def spills(request, monkeypatch):
    added, add = [], SpillFile.add
    monkeypatch.setattr(SpillFile, "add", lambda file, baskets: added.append(1) or add(file, baskets))
    if request.param:
        monkeypatch.setattr(bounded_mining, "_SEARCH_FACTOR", 10**9)
        monkeypatch.setattr(packing, "BLOCK_BASKETS", 30)
    yield
    assert bool(added) == request.param


@pytest.mark.parametrize(
    "options",
    [
        {"min_support": "5%"},
        {"min_count": 4, "target": "maximal", "max_len": 3, "since": "2024-01-06", "until": "2024-01-17"},
        {"top": 5},
    ],
)
def test_the_result_is_the_same_as_without_a_bound(files, spills, options):
    bounded, free = (peerd.mine(files[0], **LONG, **options, memory=size) for size in ("500MB", None))
    assert itemsets_of(bounded) == itemsets_of(free) != {}
    assert (bounded.facts.baskets, bounded.facts.min_count) == (free.facts.baskets, free.facts.min_count)


def test_several_files_stay_sites(files, spills):
    result = peerd.mine(files, **LONG, min_support="5%", by_site=True, memory="500MB")
    pooled = files[0].with_name("all.csv")
    pooled.write_text(files[0].read_text() + "\n" + files[1].read_text().split("\n", 1)[1])
    assert itemsets_of(result) == itemsets_of(peerd.mine(pooled, **LONG, min_support="5%"))
    assert [(site.name, site.baskets) for site in result.facts.sites] == [("north", 160), ("south", 160)]


def test_a_site_column_makes_the_same_sites_as_without_a_bound(files, spills):
    options = {"basket_column": "id", "item_column": "item", "site_column": "day", "min_support": "5%", "by_site": True}
    bounded, free = (peerd.mine(files, **options, memory=size) for size in ("500MB", None))
    assert itemsets_of(bounded) == itemsets_of(free)
    assert bounded.facts.sites == free.facts.sites and len(free.facts.sites) == 20


@pytest.mark.parametrize("options", [{"sites": 2}, {"ray": "auto"}])
def test_what_cannot_be_bounded_is_refused(files, options):
    with pytest.raises(peerd.InputError, match="--memory"):
        peerd.mine(files[0], basket_column="id", item_column="item", min_count=2, memory="1GB", **options)


def test_a_full_disk_is_named(files, monkeypatch):
    monkeypatch.setattr(bounded_mining, "_SEARCH_FACTOR", 10**9)
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda **_: open("/dev/full", "r+b"))  # noqa: PTH123, SIM115
    with pytest.raises(peerd.PeerdError, match="TMPDIR") as failure:
        peerd.mine(files[0], **LONG, min_count=2, memory="1GB")
    assert failure.value.code == Code.DISK_FULL


def test_the_command_fails_by_name_when_the_question_needs_more(tmp_path):
    (tmp_path / "wide.dat").write_text("".join(f"{item} {item + 1}\n" for item in range(20_000)))
    done = command("mine", tmp_path / "wide.dat", "--min-count", 2, "--protocol", "cd", "--memory", "300MB")
    assert done.returncode == 1
    assert "needs more than --memory 300MB" in done.stderr
