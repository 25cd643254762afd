"""Nothing stored is lost, doubled or mined when damaged; what is dropped is gone."""

import json
import random
import resource
import shutil
import sqlite3
import time
from contextlib import closing, suppress
from dataclasses import replace

import brute
import grpc
import numpy as np
import pytest
from real_mesh import RealMesh, channel_as, found, in_background, query, shops

import peerd
from peerd.errors import InputError, LimitError, PeerdError
from peerd.mining.baskets import Baskets
from peerd.mining.rows import Rows
from peerd.packing.arrays import pack_arrays
from peerd.records.datasets import DropRequest
from peerd.site.config.home import Home
from peerd.site.context import SiteContext
from peerd.site.rpc.control_channel import control_channel
from peerd.site.rpc.control_client import Client
from peerd.site.store import datasets
from peerd.site.store.backup import back_up, damage_in
from peerd.site.store.database import Database
from peerd.wire.chunks import chunks_of
from peerd.wire.v1.control_pb2_grpc import ControlStub
from peerd.wire.v1.datasets_pb2 import IngestPlan, Vocabulary

LISTS, MORE = shops("ab").values()


@pytest.fixture
def own_site(tmp_path):
    with RealMesh(tmp_path, "a") as mesh:
        yield mesh["a"]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with RealMesh(tmp_path_factory.mktemp("mesh"), "a") as mesh:
        yield mesh["a"]


def size_of(site, name):
    return next((dataset.baskets for dataset in site.client.datasets() if dataset.name == name), None)


def bulk(count, seed=0):
    """Baskets of ten items that hardly compress."""
    values = np.random.default_rng(seed).integers(0, 6000, (count, 10), np.uint32) + np.arange(
        0, 60000, 6000, np.uint32
    )
    return Baskets(Rows(np.arange(count + 1) * 10, values.ravel()), list(map(str, range(60000))))


def store_bytes(site):
    return b"".join(path.read_bytes() for path in site.home.folder.glob("store.sqlite*"))


def stored_parts(site):
    with closing(sqlite3.connect(site.home.store_path)) as connection:
        return {data for (data,) in connection.execute("SELECT data FROM parts UNION ALL SELECT data FROM results")}


def test_ingest_appends_and_replace_starts_afresh(site):
    site.ingest(LISTS, "grown")
    assert site.ingest(MORE, "grown").snapshot == 2
    assert found(site.mine(24, "grown")) == brute.itemsets(LISTS + MORE, 24)
    assert site.ingest(MORE, "grown", replace=True).baskets == len(MORE)
    assert found(site.mine(24, "grown")) == brute.itemsets(MORE, 24)


def test_a_site_that_trusts_nobody_says_that_it_mined_alone(site):
    site.ingest(LISTS, "alone")
    with pytest.warns(UserWarning, match="a trusts no other site"):
        peerd.connect(site.home.folder).mine("alone", min_count=12)


def test_the_same_baskets_twice_are_refused_unless_meant(site):
    site.ingest(LISTS, "twice")
    shuffled = [basket[::-1] for basket in random.Random(0).sample(LISTS, len(LISTS))]
    for repeat, words in [(LISTS, "holds"), (shuffled, "holds"), (LISTS + MORE, "begins with")]:
        with pytest.raises(InputError, match=rf"{words} the same 120 baskets .* --again"):
            site.ingest(repeat, "twice")
    with pytest.raises(InputError, match="y holds the same 120 baskets as x"):
        site.client.ingest([("x", brute.as_baskets(MORE)), ("y", brute.as_baskets(MORE))], "twice")
    assert size_of(site, "twice") == 120
    assert site.ingest(LISTS, "twice", again=True).baskets == 240
    site.ingest([["a", "b"], ["c", "d"]], "twice")
    site.ingest([["a", "c"], ["b", "d"]], "twice")


def test_the_same_items_at_other_times_are_other_baskets(site):
    monday = replace(brute.as_baskets(LISTS), times=np.arange(120))
    site.ingest(monday, "days")
    site.ingest(replace(monday, times=monday.times + 1000), "days")
    for repeat in (monday, LISTS):
        with pytest.raises(InputError, match="the same"):
            site.ingest(repeat, "days")


@pytest.mark.parametrize(
    ("names", "batch"),
    [
        ("ab", [[2], [0, 2]]),
        ("ab", [[2], [1, 1]]),
        ("ab", [[3], [0, 1]]),
        ("ab", [[1, 1, 0], [0, 1]]),
        ("aa", [[1, 1], [0, 1]]),
        ("ab", [[1], [0]]),
    ],
    ids=["unknown item", "item twice", "wrong lengths", "too many", "name twice", "cut short"],
)
def test_a_malformed_ingest_stores_nothing(site, names, batch):
    plan = IngestPlan(dataset="malformed", sources=[IngestPlan.Source(baskets=2)])
    strings = [
        plan.SerializeToString(),
        Vocabulary(names=list(names)).SerializeToString(),
        pack_arrays(map(np.array, batch)),
    ]
    with channel_as(site.home, site) as channel, pytest.raises(grpc.RpcError) as refusal:
        ControlStub(channel).Ingest(chunk for string in strings for chunk in chunks_of(string))
    assert refusal.value.code() in (grpc.StatusCode.INVALID_ARGUMENT, grpc.StatusCode.CANCELLED)
    assert size_of(site, "malformed") is None


def test_an_item_name_past_the_limit_is_refused(site):
    with pytest.raises(LimitError, match="4,096"):
        site.ingest([["é" * 2049]], "long")


def test_kill_9_at_any_point_of_an_ingest_leaves_all_or_none(own_site):
    site, baskets = own_site, bulk(300_000)
    site.ingest(LISTS)
    began = time.monotonic()
    site.ingest(baskets, "timing")
    seconds = time.monotonic() - began
    for share in (0.3, 0.7, 0.9, 1.1, 1.4):
        before = size_of(site, "default")
        ingest = in_background(site.ingest, baskets, again=True)
        time.sleep(share * seconds)
        site.kill()
        acknowledged = ingest.exception() is None
        site.start()
        assert size_of(site, "default") - before in ([len(baskets)] if acknowledged else [0, len(baskets)])
    assert damage_in(site.home.store_path) == []


def test_a_full_disk_stores_none_and_loses_nothing(own_site):
    site = own_site
    site.ingest(LISTS)
    resource.prlimit(site.process.pid, resource.RLIMIT_FSIZE, (1 << 20, resource.RLIM_INFINITY))
    for replacing in (False, True):
        with pytest.raises(PeerdError, match="disk full"):
            site.ingest(bulk(100_000), replace=replacing)
        assert found(site.mine(12)) == brute.itemsets(LISTS, 12)
    resource.prlimit(site.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    assert site.ingest(bulk(100_000)).baskets == 100_120


def test_a_write_that_would_fill_the_disk_is_refused_beforehand(tmp_path):
    with closing(Database(tmp_path / "store.sqlite")) as database:
        database.check_room(1000)
        with pytest.raises(PeerdError, match="disk is full"):
            database.check_room(shutil.disk_usage(tmp_path).total // 2)


def test_a_damaged_store_is_named_never_mined_and_can_be_mended(own_site, tmp_path):
    site = own_site
    site.ingest(LISTS, "sound")
    sound = stored_parts(site)
    site.ingest(MORE)
    site.mine(12)
    hit = sorted(stored_parts(site) - sound, key=len)[-2:]
    site.stop()
    content = bytearray(site.home.store_path.read_bytes())
    for part in hit:
        content[content.index(part) + len(part) - 3] ^= 1
    site.home.store_path.write_bytes(content)
    site.start()
    for use in (lambda: site.mine(12), site.client.result, lambda: back_up(site.home, tmp_path / "copy")):
        with pytest.raises(PeerdError, match="damaged"):
            use()
    assert not list(tmp_path.glob("*copy*"))
    checked = site.run("check")
    assert (checked.returncode, "data set 'default'" in checked.stderr, "'sound'" in checked.stderr) == (1, True, False)
    assert found(site.mine(12, "sound")) == brute.itemsets(LISTS, 12)
    site.ingest(MORE, replace=True)
    assert found(site.mine(12)) == brute.itemsets(MORE, 12)


def test_no_changed_byte_and_no_lost_row_gives_other_baskets(own_site, tmp_path):
    own_site.ingest(LISTS)
    own_site.ingest(MORE)
    own_site.stop()
    content, copy = own_site.home.store_path.read_bytes(), tmp_path / "copy.sqlite"

    def loaded():
        with closing(Database(copy)) as database, database.reading() as connection:
            baskets = datasets.load(connection, datasets.require(connection, "default"))
        return sorted(sorted(baskets.names[item] for item in row) for row in baskets.rows.tolist())

    def is_refused():
        with suppress(PeerdError):
            assert loaded() == sorted(map(sorted, LISTS + MORE))
            return False
        return True

    rng, refusals = random.Random(0), 0
    for at in rng.sample(np.flatnonzero(np.frombuffer(content, np.uint8)).tolist(), 600):
        copy.write_bytes(content[:at] + bytes([content[at] ^ 1 << rng.randrange(8)]) + content[at + 1 :])
        refusals += is_refused()
    assert refusals > 100
    for loss in ("parts WHERE position = 0 AND ingest = 1", "ingests WHERE id = 2"):
        copy.write_bytes(content)
        with closing(sqlite3.connect(copy, isolation_level=None)) as connection:
            connection.execute(f"DELETE FROM {loss}")
        assert is_refused()


@pytest.mark.parametrize(("harm", "words"), [("PRAGMA user_version = 99", "has format 99"), (None, "damaged")])
def test_serve_refuses_a_file_that_it_cannot_read(tmp_path, harm, words):
    site = RealMesh(tmp_path, "a")["a"]
    if harm:
        with closing(Database(site.home.store_path)) as database, database.connection() as connection:
            database.migrate()
            connection.execute(harm)
    else:
        site.home.store_path.write_bytes(b"not a database" * 100)
    served = site.run("serve")
    assert (served.returncode, words in served.stderr) == (1, True)


def test_a_folder_whose_name_is_not_utf8_can_take_a_backup_but_not_serve(site, tmp_path):
    copy = Home(tmp_path / "caf\udce9")
    back_up(site.home, copy.folder)
    assert copy.store_path.stat().st_size
    with pytest.raises(InputError, match="UTF-8"):
        SiteContext(copy)


def test_a_backup_made_amid_ingests_is_a_site_that_serves(own_site, tmp_path):
    site, done = own_site, []
    site.ingest(LISTS)
    site.mine(12)

    def keep_ingesting():
        while not done:
            site.ingest(MORE, again=True)

    ingesting = in_background(keep_ingesting)
    assert site.run("backup", tmp_path / "copy").returncode == 0
    done.append(True)
    ingesting.result()
    assert site.run("backup", tmp_path / "copy").returncode == 2
    # The copy has the same key and port, and must not pass for the site.
    with pytest.raises(PeerdError, match="not running in"), control_channel(Home(tmp_path / "copy"), 0):
        pass
    site.kill()
    original, site.home = site.home, Home(tmp_path / "copy")
    assert not any(path.stat().st_mode & 0o077 for path in (site.home.key_path, site.home.store_path))
    site.start()
    with pytest.raises(PeerdError, match="not running in"), control_channel(original, 0):
        pass
    restored = Client(site.home)
    assert found(restored.result()) == brute.itemsets(LISTS, 12)
    copies = restored.datasets()[0].baskets // 120 - 1
    assert found(restored.mine(query(40))) == brute.itemsets(LISTS + MORE * copies, 40)


def test_what_is_dropped_leaves_no_trace_in_the_file(own_site):
    site = own_site
    site.ingest(LISTS)
    kept = stored_parts(site)

    def drops_cleanly(*arguments, secrets):
        doomed = stored_parts(site) - kept
        assert all(secret in store_bytes(site) for secret in secrets)
        assert site.run("drop", *arguments, "--yes").returncode == 0
        assert not any(trace in store_bytes(site) for trace in [*secrets, *(doomed - stored_parts(site))])

    site.ingest([["quinine"]] * 9, "hush-hush")
    round_id = site.mine(5, "hush-hush").outcome.round_id
    asked = site.run("drop", "--dataset", "hush-hush")
    assert (asked.returncode, "9 baskets" in asked.stderr, size_of(site, "hush-hush")) == (2, True, 9)
    drops_cleanly("--round", round_id, secrets=[])
    drops_cleanly("--dataset", "hush-hush", secrets=[b"hush-hush", b"quinine"])

    site.client.ingest([("mistake.csv", brute.as_baskets([["laudanum"]]))])
    number = json.loads(site.run("datasets", "--json").stdout)[0]["ingests"][1]["ingest"]
    drops_cleanly("--ingest", number, secrets=[b"mistake.csv", b"laudanum"])
    assert found(site.mine(12)) == brute.itemsets(LISTS, 12)
    drops_cleanly("--rounds-before", "2999-01-01", secrets=[])
    assert site.client.rounds() == []

    times = np.array([0, 10**15, 1, 10**15 + 1])
    timed = replace(
        brute.as_baskets([["arsenic", "x"], ["x", "y"], ["x"], ["y"]]), times=times, labels={"arsenic": "As-33"}
    )
    site.ingest(timed, "timed")
    drops_cleanly("--dataset", "timed", "--before", "1990-01-01", secrets=[b"arsenic", b"As-33"])
    assert found(site.mine(1, "timed", since=5)) == brute.itemsets([["x", "y"], ["y"]], 1)
    with pytest.raises(InputError, match="without a time"):
        site.client.drop(DropRequest(dataset="default", baskets_before=5))
    assert damage_in(site.home.store_path) == []
