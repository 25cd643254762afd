"""What users stored with a released peerd opens, whole, in this one."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from commands import run
from real_mesh import RealMesh, wait_until
from released_sites import RELEASED, printed_then, released_mesh, unpack

from peerd.errors import InputError
from peerd.site.config.home import Home
from peerd.site.store import format_1

OPEN, PRIVATE = ["north", "south"], ["east", "mid", "west"]
FILES = "--itemsets=i.txt", "--rules=r.csv", "--measures=lift", "--stats=s.json"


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
    checked = at(site, "check")
    assert "nothing wrong" in checked and "chain is whole" in checked
    chained = [(entry.number, entry.subject) for entry in site.client.audit() if entry.hash]
    assert chained[: len(then["audit"])] == list(enumerate((entry["round"] for entry in then["audit"]), 1))
    assert holds(json.loads(at(site, "datasets", "--json")), then["datasets"])
    assert holds(json.loads(at(site, "audit", "--rounds", "--json"))[: len(then["audit"])], then["audit"])
    assert len(then["results"]) >= 2
    for round_name, files in then["results"].items():
        at(site, "results", round_name, *FILES)
        assert all(Path(file).read_text("utf-8") == files[file] for file in ("i.txt", "r.csv"))
        assert holds(json.loads(Path("s.json").read_text()), json.loads(files["s.json"]))


def answers_as_before(site, earlier, question, path):
    at(site, "mine", *question, "--itemsets", path)
    then = list(printed_then(site.name)["results"].values())[earlier]["i.txt"]
    return path.read_text("utf-8") == then != ""


def test_sites_that_were_not_private_mine_with_others_once_all_are_set_open(sites, tmp_path):
    north, south = (sites[name] for name in OPEN)
    assert answers_as_before(
        north, 3, ["--min-count=10", "--dataset=mixed", "--without=south", "--target=maximal"], tmp_path / "i.txt"
    )
    for site in north, south:
        refusal = at(north, "mine", "--min-count=30", status=1)
        assert f"at site {site.name}" in refusal and "peerd set sharing=open" in refusal
        assert not site.last_round().sent
        at(site, "set", "sharing=open")
    for site, earlier, question in [
        (south, 1, ["--min-count=30", "--protocol=darci", "--target=closed", "--since=2024-01-15"]),
        (north, 2, ["--min-count=10", "--dataset=plain", "--max-len=2"]),
    ]:
        assert answers_as_before(site, earlier, question, tmp_path / "i.txt")


@pytest.mark.parametrize(
    ("name", "earlier", "question"),
    [("east", 0, ["--min-support=10%"]), ("mid", 1, ["--min-support=20%", "--until=2024-02-01"])],
)
def test_private_sites_stay_so_and_their_earlier_baskets_need_approval(sites, name, earlier, question, tmp_path):
    assert [site.description.sharing for site in sites[name].client.status().sites] == ["private"] * 3
    assert "it is private" in at(sites[name], "mine", *question, "--protocol=lean", status=1)
    for other in (sites[other] for other in PRIVATE if other != name):
        assert "waits for the approval" in at(sites[name], "mine", *question, status=1)
        [request] = wait_until(other.client.pending)
        at(other, "approve", request.id)
    assert answers_as_before(sites[name], earlier, question, tmp_path / "i.txt")


@pytest.mark.parametrize(("name", "sharing"), [("north", ""), ("east", "private")])
def test_a_settings_file_with_least_change_still_opens(name, sharing, tmp_path):
    unpack(name, tmp_path)
    released = (RELEASED / name / "settings.toml").read_text()
    Home(tmp_path).settings_path.write_text(f"{released}\nleast_change = 25\n")
    assert run("check", "--home", tmp_path)[0] == 0
    assert Home(tmp_path).settings().policy.sharing == sharing
    assert run("set", "--home", tmp_path, "patience_seconds=9")[0] == 0
    assert "least_change" not in Home(tmp_path).settings_path.read_text()
    assert Home(tmp_path).settings().policy.sharing == sharing


def test_settings_and_trusted_analysts_are_kept(sites):
    assert sites["south"].home.settings().policy.least_threshold == 3
    assert sites["north"].home.trusted()["ana"].role == "analyst"


@pytest.mark.parametrize("name", OPEN)
def test_check_and_backup_read_a_folder_that_has_not_been_served_since(name, tmp_path):
    unpack(name, tmp_path / "site")
    assert run("backup", "--home", tmp_path / "site", tmp_path / "copy")[0] == 0
    assert [run("check", "--home", tmp_path / folder)[0] for folder in ("site", "copy")] == [0, 0]


def test_what_was_damaged_before_a_migration_stays_refused_and_the_rest_opens(tmp_path):
    mesh = RealMesh(tmp_path, ["north"])
    site = mesh["north"]
    site.address = unpack("north", site.home.folder)
    with closing(sqlite3.connect(site.home.store_path, isolation_level=None)) as connection:
        connection.execute("UPDATE parts SET checksum = checksum + 1 WHERE ingest = 2 AND position = 0")
        # No checksum covered this, and `drop --before` believed it.
        connection.execute("UPDATE ingests SET earliest = 0, latest = 0 WHERE id = 3")
    assert "ingest 2" in at(site, "check", status=1)
    with mesh:
        alone = "--min-count=10", "--without=south"
        assert "damaged" in at(site, "mine", *alone, status=1)
        assert "ingest 2" in at(site, "check", status=1)
        at(site, "mine", *alone, "--dataset=plain")
        at(site, "drop", "--ingest=2", "--yes")
        assert "Dropped 60 baskets" in at(site, "drop", "--before=2024-02-01", "--yes")
        assert "80 baskets" in at(site, "mine", *alone)
        at(site, "check")


def test_a_migrated_data_set_refuses_an_overlap_and_leaves_no_old_copy_in_the_file(tmp_path):
    mesh = RealMesh(tmp_path, ["north"])
    site = mesh["north"]
    site.address = unpack("north", site.home.folder)
    with closing(sqlite3.connect(site.home.store_path)) as connection:
        batches = [data for (data,) in connection.execute("SELECT data FROM parts WHERE position >= 0")]
        [again] = format_1.read_batches(connection, 3, 80)
    with mesh:
        with pytest.raises(InputError, match="--replace --since 2024-02-27 --until 2024-03-01"):
            site.ingest(again.slice(68, 80))
        files = list(site.home.folder.glob("store.sqlite*"))
        wait_until(lambda: not any(batch in path.read_bytes() for path in files for batch in batches))
