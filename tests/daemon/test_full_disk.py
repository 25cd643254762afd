"""On a disk that is really full, nothing is lost, and each way out that the message names works."""

import subprocess
from contextlib import suppress
from dataclasses import replace

import brute
import numpy as np
import pytest
from commands import run
from real_mesh import RealMesh, found, shops
from released_sites import unpack

from peerd.errors import Code, PeerdError
from peerd.mining.baskets import Baskets
from peerd.mining.rows import Rows
from peerd.records.datasets import DropRequest
from peerd.site.config.lock import locked

LISTS = shops("a")["a"]


@pytest.fixture
def disk(tmp_path):
    folder = tmp_path / "disk"
    folder.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=12m", "tmpfs", folder], capture_output=True).returncode:
        pytest.skip("mounting a small disk needs root")
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


def fill(disk):
    with suppress(OSError), (disk / "filler").open("ab", buffering=0) as file:
        while file.write(bytes(4096)):
            pass


def bulk(seed):
    """About 1.3 MB, with times that are mixed, so that dropping the older half rewrites every segment."""
    rng = np.random.default_rng(seed)
    values = rng.integers(0, 250, (100_000, 10), np.uint32) + np.arange(0, 2500, 250, np.uint32)
    return Baskets(Rows(np.arange(100_001) * 10, values.ravel()), list(map(str, range(2500))), np.arange(100_000) % 2)


def test_serve_check_backup_and_drop_all_work_on_a_full_disk(disk, tmp_path):
    with RealMesh(disk, "a") as mesh:
        site, stored = mesh["a"], 0
        site.log_path = tmp_path / "log"
        site.ingest(LISTS, "small")
        site.mine(24, "small")
        with pytest.raises(PeerdError, match="peerd drop --before") as refusal:
            for seed in range(20):
                stored = site.ingest(bulk(seed), again=True).baskets
        assert refusal.value.code is Code.DISK_FULL and stored >= 300_000
        site.stop()
        fill(disk)
        assert run("check", "--home", site.home.folder)[0] == 0
        assert run("backup", "--home", site.home.folder, tmp_path / "copy")[0] == 0
        assert "no backup was made" in run("backup", "--home", site.home.folder, disk / "copy")[2]
        # The daemon will try to put this change in the audit log.
        site.home.settings_path.write_text(site.home.settings_path.read_text().replace("# patience", "patience"))
        site.start()
        # The entries for these reads must not take the room that a drop needs.
        for _ in range(60):
            assert found(site.client.result()) == brute.itemsets(LISTS, 24)
        assert len(site.audited_rounds()) == 1
        assert site.client.drop(DropRequest("default", baskets_before=1)).baskets == stored // 2
        assert found(site.mine(12, "small")) == brute.itemsets(LISTS, 12)

        site.ingest(replace(brute.as_baskets(LISTS), times=np.arange(120)), "timed")
        fill(disk)
        # In the end the write-ahead log has no room left, and the operator still reads.
        while "read not recorded" not in {line["event"] for line in site.log()}:
            assert found(site.client.result()) == brute.itemsets(LISTS, 12)
            fill(disk)
        assert site.client.drop(DropRequest("default", whole_dataset=True)).baskets == stored // 2
        assert site.ingest(bulk(0)).baskets == 100_000
        fill(disk)
        assert site.client.drop(DropRequest(rounds_before=2**62)).rounds == 2
        entries = site.client.audit()
        assert [entry.kind for entry in entries].count("drop") == 4
        assert "patience_seconds" in {entry.subject for entry in entries}
        logged = {(line["entry"], line["hash"]) for line in site.log() if line["event"] == "audit"}
        assert len(logged) > 60 and logged <= {(entry.number, entry.hash.hex()) for entry in entries}
        assert run("check", "--home", site.home.folder)[0] == 0


def test_a_released_store_on_a_full_disk_stays_whole_and_can_be_moved(disk, tmp_path):
    site = RealMesh(disk, ["north"])["north"]
    site.address = unpack("north", site.home.folder)
    with locked(site.home.folder):
        pass
    before = site.home.store_path.read_bytes()
    fill(disk)
    served = site.run("serve")
    assert (served.returncode, "stays at format 1" in served.stderr) == (1, True), served.stderr
    assert site.home.store_path.read_bytes() == before
    assert run("backup", "--home", site.home.folder, tmp_path / "copy")[0] == 0
    site.home.__init__(tmp_path / "copy")
    site.log_path = tmp_path / "log"
    try:
        site.start()
        assert [dataset.baskets for dataset in site.client.datasets()] == [220, 110, 30]
    finally:
        site.kill()
