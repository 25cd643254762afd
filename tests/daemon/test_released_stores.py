"""What users stored with a released peerd opens, whole, in this one."""

import gzip
import json
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest
from commands import run
from real_mesh import RealMesh, free_port

from peerd.site.identity.addresses import Address

RELEASED = Path(__file__).with_name("released") / "format-1"
OPEN, PRIVATE = ["north", "south"], ["east", "mid", "west"]
FILES = "--itemsets=i.txt", "--rules=r.csv", "--measures=lift", "--stats=s.json"


def printed_then(name):
    return json.loads(gzip.decompress((RELEASED / name / "printed.json.gz").read_bytes()))


def unpack(name, folder):
    """The site's folder as it was, but for a new key and port, since no key is kept with it."""
    shutil.copytree(RELEASED / name, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("*.gz"))
    for packed in (RELEASED / name).glob("store.*.gz"):
        (folder / packed.stem).write_bytes(gzip.decompress(packed.read_bytes()))
    assert run("rekey", "--home", folder, "--yes")[0] == 0
    address = Address("127.0.0.1", free_port())
    assert run("set", "--home", folder, "--address", address)[0] == 0
    return address


@contextmanager
def released_mesh(names, folder):
    mesh = RealMesh(folder, names)
    for name, site in mesh.items():
        site.address = unpack(name, site.home.folder)
    mesh.exchange_cards()
    with mesh:
        yield mesh


@pytest.fixture(scope="module")
def sites(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    with released_mesh(OPEN, folder) as one, released_mesh(PRIVATE, folder) as other:
        yield one | other


def at(site, command, *arguments, status=0):
    done = run(command, "--home", site.home.folder, *arguments)
    assert done[0] == status, done[2]
    return done[2] if status else done[1]


def holds(now, then):
    """Whether `now` says all that `then` did. A later release may print more keys."""
    if isinstance(then, dict):
        return isinstance(now, dict) and all(key in now and holds(now[key], then[key]) for key in then)
    return len(now) == len(then) and all(map(holds, now, then)) if isinstance(then, list) else now == then


@pytest.mark.parametrize("name", OPEN + PRIVATE)
def test_data_sets_the_audit_log_and_results_are_as_that_release_printed_them(sites, name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    site, then = sites[name], printed_then(name)
    assert "nothing wrong" in at(site, "check")
    assert holds(json.loads(at(site, "datasets", "--json")), then["datasets"])
    assert holds(json.loads(at(site, "audit", "--json"))[: len(then["audit"])], then["audit"])
    assert len(then["results"]) >= 2
    for round_name, files in then["results"].items():
        at(site, "results", round_name, *FILES)
        assert all(Path(file).read_text("utf-8") == files[file] for file in ("i.txt", "r.csv"))
        assert holds(json.loads(Path("s.json").read_text()), json.loads(files["s.json"]))


@pytest.mark.parametrize(
    ("name", "earlier", "question"),
    [
        ("south", 1, ["--min-count=30", "--protocol=darci", "--target=closed", "--since=2024-01-15"]),
        ("north", 2, ["--min-count=10", "--dataset=plain", "--max-len=2"]),
        ("north", 3, ["--min-count=10", "--dataset=mixed", "--without=south", "--target=maximal"]),
        ("east", 0, ["--protocol=private", "--min-support=10%"]),
        ("mid", 1, ["--protocol=private", "--min-support=20%", "--until=2024-02-01"]),
    ],
)
def test_the_baskets_times_and_labels_give_the_earlier_answers_again(sites, name, earlier, question, tmp_path):
    at(sites[name], "mine", *question, "--itemsets", tmp_path / "i.txt")
    then = list(printed_then(name)["results"].values())[earlier]["i.txt"]
    assert (tmp_path / "i.txt").read_text("utf-8") == then != ""


def test_a_private_site_remembers_which_baskets_earlier_rounds_read(tmp_path):
    with released_mesh(PRIVATE, tmp_path) as mesh:
        asked = "mine", "--protocol=private", "--min-support=20%"
        assert "policy.least_change" in at(mesh["west"], *asked, "--until=2024-01-31", status=1)
        at(mesh["west"], *asked, "--until=2024-01-20")


def test_settings_and_trusted_analysts_are_kept(sites):
    assert sites["south"].home.settings().policy.least_threshold == 3
    assert sites["north"].home.trusted()["ana"].role == "analyst"


@pytest.mark.parametrize("name", OPEN)
def test_check_and_backup_read_a_folder_that_has_not_been_served_since(name, tmp_path):
    unpack(name, tmp_path / "site")
    assert run("backup", "--home", tmp_path / "site", tmp_path / "copy")[0] == 0
    assert [run("check", "--home", tmp_path / folder)[0] for folder in ("site", "copy")] == [0, 0]
