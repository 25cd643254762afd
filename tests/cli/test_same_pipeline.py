"""`peerd mine` and `peerd.mine` give the same reports and the same results."""

import operator
import pickle
import subprocess
import sys
import warnings
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import pytest
from commands import run
from real_mesh import RealMesh, shops

import peerd
from peerd.mesh.simulator import simulate
from peerd.readers.read import read
from peerd.wording import flag

LONG = {"basket_column": "id", "item_column": "item"}
CLEAN = "id,item,n\n1,tea,1\n1,milk,2\n2,tea,1\n2,milk,1\n3,tea,1\n3,jam,-1\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("clean.csv").write_text(CLEAN)
    Path("gaps.csv").write_text(CLEAN + "4,,1\n5,figs,\n")
    Path("other.csv").write_text("id,item,n\n1,Tea,1\n1,milk,1\n")


def by_command(inputs, options):
    """(the lines on standard error, the saved itemsets and rules)"""
    words = [word for name, value in options.items() for word in (flag(name), value)]
    status, _, said = run("mine", *inputs, *words, "--itemsets", "i.csv", "--rules", "r.csv")
    assert status == 0, said
    return said.splitlines(), saved()


def by_function(mine, options):
    said = []
    reporter = peerd.Reporter(
        on_read=lambda summary: said.append(str(summary)),
        on_warning=lambda message: said.append(f"warning: {message}"),
        on_notice=said.append,
    )
    with warnings.catch_warnings(action="error"):
        mine(**options, itemsets="i.csv", rules="r.csv", reporter=reporter)
    return said, saved()


def saved():
    texts = [Path(name).read_text() for name in ("i.csv", "r.csv")]
    Path("i.csv").unlink()
    Path("r.csv").unlink()
    return texts


@pytest.mark.parametrize(
    ("inputs", "options", "report"),
    [
        (["gaps.csv"], {"min_count": 2, "quantity_column": "n"}, "skipped 1 row with no item, 1 row with no quantity"),
        (["clean.csv", "other.csv"], {"min_count": 1}, "spell 1 item differently"),
        (["clean.csv"], {"top": 50}, "--top 50 found only"),
        (["clean.csv"], {"min_count": 1, "sites": 17}, "they run in this process"),
        (["clean.csv"], {"min_count": 9}, "No item is in 9 baskets"),
    ],
)
def test_on_files(inputs, options, report):
    said, files = by_command(inputs, LONG | options)
    assert by_function(lambda **given: peerd.mine(inputs, **given), LONG | options) == (said, files)
    assert report in "\n".join(said)


def test_on_a_mesh(tmp_path):
    with RealMesh(tmp_path, ["north", "south", "west"]) as mesh:
        mesh.ingest(shops(mesh))
        options = {"top": 5000, "without": "west"}
        said, files = by_command(["--home", "north"], options)
        assert by_function(peerd.connect("north").mine, options) == (said, files)
        assert said[0].startswith("warning: --top 5000 found only")
        assert said[1:] == ["Mined without: west"]


def test_on_ray(monkeypatch):
    """A stand-in for the cluster reads and mines here. tests/deploy has the real one."""

    def mine_on_ray(files, options, query, on_read, on_level):
        readings = {site: read(path, options) for site, [path] in files.items()}
        for reading in readings.values():
            on_read(reading.summary)
        return simulate({site: reading.baskets for site, reading in readings.items()}, query).outcome

    cluster = SimpleNamespace(joined=lambda _: nullcontext(2), mine_on_ray=mine_on_ray, on_a_node=operator.call)
    monkeypatch.setitem(sys.modules, "peerd.mesh.ray_cluster", cluster)
    monkeypatch.setattr("peerd.api.ray_mining.find_spec", lambda _: True)
    inputs, options = ["gaps.csv", "other.csv"], {**LONG, "top": 1, "ray": "auto"}
    said, files = by_command(inputs, options)
    assert by_function(lambda **given: peerd.mine(inputs, **given), options) == (said, files)
    # Once, although the threshold search reads the files again for each trial.
    assert sum("skipped 1 row with no item" in line for line in said) == 1


def test_python_warns_of_the_skipped_rows_that_no_option_asked_for():
    with pytest.warns(UserWarning) as caught:
        peerd.mine("gaps.csv", min_count=1, quantity_column="n", **LONG)
    [warning] = caught
    assert str(warning.message) == "gaps.csv: skipped 1 row with no item, 1 row with no quantity"
    assert warning.filename == __file__


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("options", "skipped"), [({}, 0), ({"quantity_column": "n"}, 1), ({"where": "n > 1"}, 5)])
def test_clean_input_and_filters_raise_no_warning(options, skipped):
    peerd.mine("clean.csv", min_count=1, **LONG, **options)
    summaries = []
    peerd.mine("clean.csv", min_count=1, reporter=peerd.Reporter(on_read=summaries.append), **LONG, **options)
    [summary] = summaries
    assert (summary.source, summary.layout, sum(summary.skipped.values())) == ("clean.csv", "long", skipped)
    # A Ray node sends it to the driver.
    assert pickle.loads(pickle.dumps(summary)) == summary


def test_progress_reaches_the_reporter():
    reads, levels = [], []
    reporter = peerd.Reporter(on_read_progress=lambda *step: reads.append(step), on_level=levels.append)
    peerd.mine("clean.csv", min_count=2, sites=17, reporter=reporter, **LONG)
    assert reads[-1] == ("clean.csv", len(CLEAN), len(CLEAN))
    assert (levels[0].level, levels[0].frequent) == (1, 2)


def test_a_new_field_of_the_query_is_a_keyword_at_once():
    script = """
import dataclasses
import peerd.mining.query as module

@dataclasses.dataclass(frozen=True)
class Query(module.Query):
    min_len: int = 1

module.Query = Query
import peerd
print(peerd.mine([["a"]], min_count=1, min_len=3).facts.query.min_len)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "3\n"
