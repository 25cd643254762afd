"""The command as a process: its standard streams, signals, and resources that run out."""

import errno
import os
import resource
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest
from real_mesh import PEERD, RealSite, wait_until

import peerd

BASKETS = "a,b\na,b,c\nc\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.csv").write_text(BASKETS)


def run(words, command=PEERD, **settings):
    settings = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | settings
    return subprocess.run([*command, *words.split()], text=True, **settings)


def after(setup):
    """The command, in a process that first runs `setup`."""
    return [sys.executable, "-c", f"{setup}\nfrom peerd.cli.main import run\nrun()"]


@pytest.mark.parametrize(
    "words",
    [
        "mine - --min-count 1 --itemsets a.csv",
        "mine - --min-count 1 --rules link.csv",
        "mine /dev/stdin --min-count 1 --itemsets a.csv",
        "mine ~/a.csv --min-count 1 --itemsets link.csv",
        "mine b.csv --aliases - --min-count 1 --stats a.csv",
        "compare - --min-count 1 --stats a.csv",
        "compare b.csv --aliases a.csv --min-count 1 --stats a.csv",
        "partition - --sites 1 --out parts",
        "partition a.csv --sites 1 --out parts",
        "diff /dev/stdin b.csv --rules link.csv",
    ],
)
def test_no_output_replaces_an_input(words):
    Path("b.csv").write_text(BASKETS)
    Path("parts").mkdir()
    for link in "link.csv", "parts/site-1.dat":
        os.link("a.csv", link)
    with Path("a.csv").open() as source:
        done = run(words, stdin=source, env={**os.environ, "HOME": str(Path.cwd())})
    assert done.returncode == 2 and "would overwrite the input" in done.stderr, done.stderr
    assert (Path("a.csv").read_text(), Path("a.csv").stat().st_nlink) == (BASKETS, 3)


def test_an_output_does_not_replace_a_pipe():
    os.mkfifo("pipe.json")
    with pytest.raises(peerd.InputError, match=r"pipe\.json: it is not a regular file"):
        peerd.mine("a.csv", min_count=1, stats="pipe.json")


@pytest.mark.parametrize(("hangup", "status"), [(signal.SIG_DFL, 1), (signal.SIG_IGN, 0)], ids=["plain", "nohup"])
@pytest.mark.parametrize(
    ("words", "step"),
    [("mine a.csv --min-count 1 --itemsets out.csv", "replace"), ("backup --home north out.csv", "rename")],
)
def test_a_hangup_leaves_no_temporary_file(words, step, hangup, status, tmp_path):
    RealSite(tmp_path / "north", "north")
    before = set(Path().iterdir())
    pause = f"""
import pathlib, sys
move = pathlib.Path.{step}
pathlib.Path.{step} = lambda *paths: (pathlib.Path("paused").touch(), sys.stdin.read(), move(*paths))
"""
    setting = partial(signal.signal, signal.SIGHUP, hangup)
    with subprocess.Popen([*after(pause), *words.split()], stdin=subprocess.PIPE, preexec_fn=setting) as process:
        wait_until(Path("paused").exists)
        process.send_signal(signal.SIGHUP)
    assert process.returncode == status
    assert {path.name for path in set(Path().iterdir()) - before} == ({"paused"} if status else {"paused", "out.csv"})


def closing(*descriptors):
    return lambda: [os.close(descriptor) for descriptor in descriptors]


@pytest.mark.parametrize(("closed", "sites"), [([2], ""), ([0, 1, 2], "--sites 2")])
def test_closed_streams_do_not_matter(closed, sites):
    assert run(f"mine a.csv --min-count 2 --itemsets o.txt {sites}", preexec_fn=closing(*closed)).returncode == 0
    assert sorted(Path("o.txt").read_text().splitlines()) == ["a (2)", "a b (2)", "b (2)", "c (2)"]


def test_closed_standard_input_is_an_empty_input():
    done = run("mine - --min-count 1", preexec_fn=closing(0))
    assert done.returncode == 2 and "no baskets" in done.stderr


def test_in_python_no_output_takes_a_closed_streams_descriptor():
    script = """
import contextlib, os, peerd
from peerd.files import whole_file
with whole_file("o.txt") as file, contextlib.suppress(OSError):
    file.write(b"data")
    os.write(2, b"a library's log")
assert len(peerd.mine("a.csv", min_count=2, sites=2)) == 4
"""
    assert subprocess.run([sys.executable, "-c", script], preexec_fn=closing(2)).returncode == 0
    assert Path("o.txt").read_text() == "data"


@pytest.mark.parametrize(
    ("words", "name"),
    [
        ("mine a.csv --min-count 1 --itemsets o.csv", "o.csv"),
        ("mine a.csv --min-count 1 --rules o.parquet", "o.parquet"),
        ("partition a.csv --sites 1 --out o", "o/site-1.dat"),
    ],
)
def test_a_failed_write_names_the_file_and_the_cause(words, name):
    done = run(words, preexec_fn=partial(resource.setrlimit, resource.RLIMIT_FSIZE, (4, 4)))
    assert (done.returncode, done.stderr.splitlines()[1:]) == (1, [f"peerd: cannot write {name}: File too large"])
    assert [path.name for path in Path().rglob("*") if path.is_file()] == ["a.csv"]


@pytest.mark.parametrize("words", ["mine a.csv --min-count 1", "generate T5I2D10 --out -", "generate T5I2D10K --out -"])
def test_a_full_standard_output_is_named(words):
    with Path("/dev/full").open("w") as full:
        done = run(words, stdout=full)
    assert done.returncode == 1
    assert done.stderr.splitlines()[-1].startswith("peerd: cannot write standard output: No space left on device")


@pytest.mark.parametrize(("source", "status"), [("a.csv", 0), ("absent.csv", 2)])
def test_a_standard_error_that_cannot_be_written_changes_nothing_else(source, status):
    reader, unread = os.pipe()
    os.close(reader)
    with Path("/dev/full").open("w") as full, os.fdopen(unread, "w") as broken:
        for name, stream in ("full.csv", full), ("broken.csv", broken):
            assert run(f"mine {source} --min-count 1 --itemsets {name}", stderr=stream).returncode == status
            assert Path(name).exists() == (status == 0)


def test_a_table_that_would_fill_the_disk_has_that_code(monkeypatch):
    free = iter([1000])
    monkeypatch.setattr("peerd.results.output.disk._free_bytes", lambda _: next(free, 100))
    with pytest.raises(peerd.LimitError) as caught:
        peerd.mine("a.csv", min_count=1, itemsets="o.csv")
    assert caught.value.code == peerd.Code.DISK_FULL


def test_a_full_disk_has_its_code_in_python(monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(Path, "replace", fail)
    with pytest.raises(peerd.PeerdError, match=r"cannot write o\.csv: No space left on device") as caught:
        peerd.mine("a.csv", min_count=1, itemsets="o.csv")
    assert caught.value.code == peerd.Code.DISK_FULL == "disk_full"


@pytest.mark.parametrize(
    ("words", "module", "function", "advice"),
    [
        ("mine a.csv --min-count 1", "api.local_mining", "BasketMiner", "Raise --min-support"),
        ("mine a.csv --min-count 1", "cli.summary", "show", "Raise --min-support"),
        ("mine a.csv --top 1", "api.local_mining", "BasketMiner", "Pass a lower --top"),
        ("mine a.csv --min-count 1", "api.inputs", "read", "The baskets of a.csv must fit in memory"),
        ("backup --home north copy", "site.store.backup", "back_up", "Free some"),
    ],
)
def test_advice_on_memory_suits_the_step_that_ran_out(words, module, function, advice):
    done = run(words, after(f"import peerd.{module} as module\nmodule.{function} = lambda *_: bytes(1 << 62)"))
    assert done.returncode == 1
    assert done.stderr.splitlines()[-1].startswith(f"peerd: out of memory. {advice}")
