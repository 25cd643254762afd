"""The audit log as evidence, and a site that comes back from a backup."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest
from wards import Wards, analyst, at, day, feed, pending, visits, week

from peerd.site.config.home import Home

LOW = "--min-count=20"


@pytest.fixture(scope="module")
def daemons(tmp_path_factory):
    with Wards(tmp_path_factory.mktemp("audited"), "abc") as mesh:
        yield mesh


@pytest.fixture
def mesh(daemons):
    daemons.start_afresh()
    return daemons


def entries(site, *arguments):
    return json.loads(at(site, "audit", "--json", *arguments))


def test_the_log_has_reads_approvals_changes_and_drops_in_order(mesh):
    site, before = mesh["b"], len(entries(mesh["b"]))
    ana = analyst("ana", site)
    at(site, "set", "policy.approve_every_round=true")
    at(ana, "mine", LOW, status=1)
    [request] = pending(site)
    at(site, "reject", request["id"])
    at(site, "approve", request["id"])
    at(ana, "mine", LOW)
    done = entries(site, "--rounds")[-1]["round"]
    at(ana, "results")
    at(site, "results")
    at(site, "untrust", "ana")
    with site.home.settings_path.open("a") as settings:
        settings.write("least_group = 12\n")
    at(site, "audit")
    at(site, "drop", "--round", done, "--yes")
    at(site, "drop", "--basket=b-17", "--yes")
    feed(site, visits("b")[:4], "--replace", f"--since={day(0)}", f"--until={day(2)}", "--yes")
    new = entries(site)[before:]
    expected = [
        ("trust", "ana", "analyst ana, fingerprint"),
        ("setting", "policy.approve_every_round", "true"),
        ("round", new[2]["subject"], "needs_approval"),
        ("approval", request["id"], "rejected for ana at b"),
        ("approval", request["id"], "approved for ana at b"),
        ("round", done, "done"),
        ("read", done, "by the analyst ana"),
        ("read", done, "by the operator"),
        ("trust", "ana", "removed"),
        ("setting", "policy.least_group", "12"),
        ("drop", done, "the round"),
        ("drop", "default", "1 basket: erased"),
        ("drop", "default", "4 baskets: replaced"),
    ]
    assert [(one["kind"], one["subject"]) for one in new] == [row[:2] for row in expected]
    assert [text for (*_, text), one in zip(expected, new, strict=True) if text not in str(one)] == []
    assert "b-17" not in at(site, "audit")
    assert done not in at(site, "rounds")
    assert [one["kind"] for one in entries(site, done)] == ["round", "read", "read", "drop"]
    assert new[-1]["hash"] in at(site, "check")
    assert new[-1]["hash"] in [line.get("hash") for line in site.log()]


def test_changes_made_while_the_daemon_is_down_are_logged_one_by_one(mesh):
    site, before = mesh["c"], len(entries(mesh["c"]))
    site.stop()
    analyst("eve", site)
    at(site, "untrust", "eve")
    mesh.start()
    assert [(one["subject"], one["detail"][:7]) for one in entries(site)[before:]] == [
        ("eve", "analyst"),
        ("eve", "removed"),
    ]


@pytest.mark.parametrize(
    ("forgery", "finding"),
    [
        ("UPDATE audit SET entry = (SELECT entry FROM audit WHERE number = 1) WHERE number = 2", "2 has been changed"),
        ("UPDATE audit SET entry = 'x' WHERE number = 2", "2 has been changed"),
        ("UPDATE audit SET time = 0 WHERE number = 3", "3 has been changed"),
        ("UPDATE audit SET kind = 'x' WHERE number = 3", "3 has been changed"),
        ("DELETE FROM audit WHERE number = 1", "1 is missing"),
        ("DELETE FROM audit WHERE number = 2", "2 is missing"),
        ("DELETE FROM audit WHERE number > 3", "4 is missing"),
    ],
)
def test_the_log_is_append_only_and_check_finds_a_forgery(daemons, tmp_path, forgery, finding):
    copy = Home(tmp_path / "copy")
    at(daemons["a"], "backup", copy.folder)
    at(copy, "check")
    with closing(sqlite3.connect(copy.store_path, isolation_level=None)) as connection:
        with pytest.raises(sqlite3.IntegrityError, match="append-only"):
            connection.execute(forgery)
        connection.executescript(f"DROP TRIGGER audit_update; DROP TRIGGER audit_delete; {forgery}")
    assert finding in at(copy, "check", status=1)
    # Neither a later entry nor a backup mends the chain.
    at(copy, "set", "patience_seconds=20")
    at(copy, "backup", tmp_path / "second")
    assert finding in at(Home(tmp_path / "second"), "check", status=1)


def restore(mesh, name, backup):
    mesh[name].stop()
    shutil.rmtree(mesh[name].home.folder)
    shutil.copytree(backup, mesh[name].home.folder)
    mesh.start()


def test_a_restored_site_is_closed_until_confirmed_and_then_counts_its_baskets_as_read(mesh, tmp_path):
    site = mesh["b"]
    joe = analyst("joe", site)
    at(joe, "mine", LOW, *week(0))
    at(site, "backup", tmp_path / "backup")
    at(site, "untrust", "joe")
    restore(mesh, "b", tmp_path / "backup")
    for asker, command in (joe, ["results"]), (joe, ["rounds"]), (joe, ["mine", LOW]), (site, ["mine", LOW]):
        assert "restored from a backup" in at(asker, *command, status=1)
    assert "site b: b was restored" in at(mesh["a"], "mine", LOW, *week(0), status=1)
    assert json.loads(at(mesh["a"], "status", "--json"))["sites"][1]["datasets"] == []
    assert "joe" in at(site, "results")
    assert [(one["id"], one["kind"]) for one in pending(site)] == [("restore", "restore")]
    at(site, "reject", "restore", status=2)
    site.stop()
    mesh.start()
    at(site, "untrust", "joe")
    at(site, "approve", "restore")
    assert (pending(site), entries(site)[-1]["subject"]) == ([], "restore")

    at(mesh["a"], "mine", LOW, *week(0))
    assert "waits for the approval" in at(mesh["a"], "mine", LOW, *week(1), status=1)
    assert "before an upgrade or a restore" in at(site, "pending")
    for name in mesh:
        feed(mesh[name], visits(name, 28)[-28:])
    at(mesh["a"], "mine", LOW, *week(3))


def test_a_lost_key_makes_all_baskets_count_as_read(mesh):
    at(mesh["a"], "mine", LOW, *week(0))
    (mesh["c"].home.folder / "cohorts.key").unlink()
    assert "waits for the approval" in at(mesh["a"], "mine", LOW, *week(1), status=1)
